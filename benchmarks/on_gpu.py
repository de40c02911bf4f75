"""Everything that needs a real GPU, from a bare checkout and within ten minutes: python benchmarks/on_gpu.py

The main job comes first. Then the tests run on CuPy and torch CUDA, a file to a process, with compute-sanitizer beside
them where it is installed. Last, the benchmarks run one at a time. No step needs a network or stops another, and the
results file is rewritten after each.
"""

import argparse
import importlib.metadata
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
# The seconds of each stage, in their order. A stage passes on what it leaves, and all add up to 9.5 minutes.
LIMITS = {
    "main_job": 75,
    "tests": 180,
    "gpu_scoring": 140,
    "classifier": 55,
    "pool": 20,
    "training": 50,
    "finetuning_speed": 25,
    "fit": 25,
}
GRACE = 3  # The seconds in which an interrupted step may report what it has found, as pytest does.

OPTIONS = ["-q", "--tb=short", "--maxfail=10", "-p", "no:cacheprovider", "-m", ""]
OPTIONS += ["-W", "default::DeprecationWarning"]  # Another machine's libraries may have their own.
NO_TESTS = 5  # pytest's status for a file without any that need a GPU.
ON_A_GPU = "cupy or cuda or test_gpu"
CHOOSE_THE_GPU = ("cli", "text")  # In these folders of tests/, the code finds a GPU by itself.
NOT_FOR_A_GPU = ("kernels", "rig", "page", "serving")
LEFT_OUT = (
    "Left out: the slow tests in tests/cli and tests/text, most of which download an encoder; tests/page, some of "
    "which need a browser; and tests/kernels, tests/rig and tests/serving, which use no real GPU."
)
SANITIZED = "((every_regime and cupy and float32) or gradients_equal or (gaussian_kernel and cupy)) and not 2500"
# A memory pool hands out parts of large blocks, within which the sanitizer sees no overrun.
WITHOUT_POOLS = (
    "import os, sys; os.environ['PYTORCH_NO_CUDA_MEMORY_CACHING'] = '1'; "
    "import cupy, pytest; cupy.cuda.set_allocator(None); sys.exit(pytest.main())"
)
PACKAGES = ("numpy", "numba", "numba-cuda", "cuda-bindings", "cuda-core", "cupy-cuda12x", "cupy-cuda13x", "torch")

running: set[subprocess.Popen] = set()


class Step(NamedTuple):
    name: str
    outcome: str
    output: str


def run(name: str, command: list[str], deadline: float, environment: dict[str, str]) -> Step:
    """Run a command until the deadline, and keep what it has printed by then."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            outcome = wait_for(command, deadline, stdout=log, stderr=log, env=environment | {"PYTHONUNBUFFERED": "1"})
        except OSError as error:
            outcome = f"could not start: {error}"
        log.seek(0)
        print(f"{name}: {outcome}", flush=True)
        return Step(name, outcome, log.read().replace(f"{ROOT}/", "")[-12_000:].strip())


def wait_for(command: list[str], deadline: float, **options: object) -> str:
    """Return a command's outcome. It gets a process group, so that no child of it goes on using the GPU afterwards."""
    if time.monotonic() >= deadline:
        return "had no time left"
    running.add(process := subprocess.Popen(command, cwd=ROOT, process_group=0, **options))
    try:
        status = process.wait(deadline - time.monotonic())
        return {0: "passed", NO_TESTS: "has no such tests"}.get(status, f"failed with status {status}")
    except subprocess.TimeoutExpired:
        signal_group(process, signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(GRACE)
        return "ran out of time"
    finally:
        signal_group(process, signal.SIGKILL)
        process.wait()
        running.remove(process)


def signal_group(process: subprocess.Popen, number: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, number)


def stop(number: int, _frame: object) -> None:
    """End the steps and this script at once. Ctrl-C does not reach the steps' process groups."""
    for process in list(running):
        signal_group(process, signal.SIGKILL)
    os._exit(128 + number)


def checks(cpu: bool) -> dict[str, list[str]]:
    """The commands of the stage "tests", longest first. The rehearsal leaves the rest of the suite to pytest itself."""
    pytest, main_file = [sys.executable, "-m", "pytest", *OPTIONS], "tests/backends/test_gpu.py"
    if cpu:
        return {main_file: [*pytest, main_file]}
    commands = {f"tests/{folder}": [*pytest, "-m", "not slow", f"tests/{folder}"] for folder in CHOOSE_THE_GPU}
    for tool in ("memcheck", "racecheck", "synccheck") if shutil.which("compute-sanitizer") else ():
        sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--kernel-name", "kns=maxsep"]
        commands[tool] = [*sanitizer, sys.executable, "-c", WITHOUT_POOLS, *OPTIONS, main_file, "-k", SANITIZED]
    for file in sorted(ROOT.glob("tests/**/test_*.py"), key=lambda file: -file.stat().st_size):
        path = file.relative_to(ROOT)
        if path.parts[1] not in CHOOSE_THE_GPU + NOT_FOR_A_GPU:
            commands[str(path)] = [*pytest, str(path), "-k", ON_A_GPU]
    return commands


def plan(cpu: bool, only: str | None) -> list[tuple[int, dict[str, list[str]]]]:
    """Each stage's seconds and commands; with `only`, just that stage or step, with the seconds of them all."""
    mode = ["--device", "cpu", "--quick"] if cpu else ["--device", "cuda"]
    stages = {name: {name: [sys.executable, "-m", f"benchmarks.{name}", *mode]} for name in LIMITS}
    stages["tests"] = checks(cpu)
    if only is None:
        return [(LIMITS[name], commands) for name, commands in stages.items()]
    choices = stages | {name: {name: command} for name, command in stages["tests"].items()}
    if only not in choices:
        sys.exit(f"There is no step named {only}. Name one of: {', '.join(choices)}")
    return [(sum(LIMITS.values()), choices[only])]


def environment_of(options: argparse.Namespace) -> dict[str, str]:
    """The steps' environment, once it is known that they can import the package and find the data."""
    paths = [ROOT, ROOT / "kernels", *(options.wheels.resolve().glob("*.whl") if options.wheels else [])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths)), "JAX_PLATFORMS": "cpu"}
    environment |= {"MAXSEP_TEST_GPU": "0" if options.cpu else "1", "HF_HUB_OFFLINE": "1"}
    if options.data:
        if not (options.data / "banking77.npz").exists():
            sys.exit(f"{options.data} holds no banking77.npz. Leave out --data to use generated rows.")
        environment["MAXSEP_DATA"] = str(options.data.resolve())
    if subprocess.run([sys.executable, "-c", "from maxsep_gpu import ESZSL"], env=environment).returncode:
        sys.exit("The package cannot be imported. Without a network, bring what it lacks in --wheels FOLDER.")
    return environment


def write(path: Path, card: str, steps: list[Step]) -> None:
    installed = {package.name.lower(): package.version for package in importlib.metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed)
    parts = [f"# {card}", f"Python {platform.python_version()}, {versions}", LEFT_OUT]
    if not shutil.which("compute-sanitizer"):
        parts.append("compute-sanitizer is not installed, so no kernel ran under it.")
    for name, outcome, output in steps:
        if outcome != "passed":
            parts += [f"## {name}: {outcome}", f"Repeat it with `--only {name}`.", f"```\n{output}\n```"]
        elif name in LIMITS:
            parts += [f"## {name}: {outcome}", output]
        else:
            parts.append(f"- {name}: {output.splitlines()[-1].strip('= ')}")
    path.write_text("\n\n".join(parts) + "\n")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="where banking77.npz is; else rows are generated")
    parser.add_argument("--wheels", type=Path, metavar="FOLDER", help="pure-Python wheels that the machine lacks")
    parser.add_argument("--only", metavar="STEP", help="run one step of the results, or 'tests', with all the time")
    parser.add_argument("--cpu", action="store_true", help="rehearse without a GPU, at tiny sizes")
    parser.add_argument("-o", "--output", type=Path, help="gpu-results.md, or with --only gpu-results-STEP.md")
    options = parser.parse_args()
    suffix = f"-{Path(options.only).stem}" if options.only else ""
    options.output = options.output or Path(f"gpu-results{suffix}.md")
    return options


def main() -> int:
    options, deadline = parse_arguments(), time.monotonic()
    stages, environment = plan(options.cpu, options.only), environment_of(options)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    card = "A rehearsal on the CPU" if options.cpu else run("the card", query, deadline + 60, environment).output
    print(LEFT_OUT)

    steps: list[Step] = []
    for limit, commands in stages:
        deadline += limit
        # The warnings of torch.compile would bury a benchmark's tables, and the tests must share the cores.
        own = {"PYTHONWARNINGS": "ignore"} if commands.keys() & LIMITS.keys() else {"OMP_NUM_THREADS": "2"}
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            started = [pool.submit(run, *step, deadline, environment | own) for step in commands.items()]
            for future in as_completed(started):
                if (step := future.result()).outcome != "has no such tests":
                    steps.append(step)
                write(options.output, card or "No GPU was found", steps)
    return any(step.outcome != "passed" for step in steps)


if __name__ == "__main__":
    sys.exit(main())
