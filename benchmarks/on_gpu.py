"""Everything that needs a real GPU, from a bare checkout and within ten minutes: python benchmarks/on_gpu.py

The tests run on CuPy and torch CUDA, a file to a process, with compute-sanitizer beside them where it is installed.
Then the benchmarks run one at a time. No step stops another, and the results file is rewritten after each.
"""

import argparse
import importlib.metadata
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
OPTIONS = ["-q", "--tb=short", "--maxfail=10", "-p", "no:cacheprovider", "-m", ""]
OPTIONS += ["-W", "default::DeprecationWarning"]  # another machine's libraries may have their own
ON_A_GPU = "cupy or cuda or test_gpu"
SANITIZED = "(every_regime and cupy and float32 and not 2500) or (gradients_equal and not 2500)"
# A memory pool hands out parts of large blocks, within which the sanitizer sees no overrun.
WITHOUT_POOLS = (
    "import os, sys; os.environ['PYTORCH_NO_CUDA_MEMORY_CACHING'] = '1'; "
    "import cupy, pytest; cupy.cuda.set_allocator(None); sys.exit(pytest.main())"
)
NO_TESTS = 5  # pytest's status for a file without any that need a GPU
# In seconds. The tests share theirs, and a benchmark passes on what it leaves, so that all add up to 9.5 minutes.
TEST_LIMIT, BENCHMARK_LIMITS = 230, {"gpu_scoring": 160, "classifier": 60, "pool": 25, "training": 70, "fit": 25}
PACKAGES = ("numpy", "numba", "numba-cuda", "cuda-bindings", "cupy-cuda12x", "cupy-cuda13x", "torch")


class Step(NamedTuple):
    name: str
    outcome: str
    output: str


def run(name: str, command: list[str], deadline: float, environment: dict[str, str]) -> Step:
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        limit = max(0, deadline - time.monotonic())
        try:
            code = subprocess.run(command, stdout=log, stderr=log, cwd=ROOT, env=environment, timeout=limit).returncode
            outcome = {0: "passed", NO_TESTS: "has no such tests"}.get(code, f"failed with status {code}")
        except subprocess.TimeoutExpired:
            outcome = "ran out of time"
        except OSError as error:
            outcome = f"could not start: {error}"
        log.seek(0)
        print(f"{name}: {outcome}", flush=True)
        return Step(name, outcome, log.read().replace(f"{ROOT}/", "")[-12_000:].strip())


def checks(cpu: bool) -> dict[str, list[str]]:
    """The longest come first. The rehearsal leaves the rest of the suite to pytest itself."""
    pytest, main_file = [sys.executable, "-m", "pytest", *OPTIONS], "tests/backends/test_gpu.py"
    if cpu:
        return {main_file: [*pytest, main_file]}
    commands = {}
    for tool in ("memcheck", "racecheck", "synccheck") if shutil.which("compute-sanitizer") else ():
        sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--kernel-name", "kns=maxsep"]
        tests = [sys.executable, "-c", WITHOUT_POOLS, *OPTIONS, main_file, "-k", SANITIZED]
        commands[f"compute-sanitizer {tool}"] = sanitizer + tests
    for file in sorted(ROOT.glob("tests/**/test_*.py"), key=lambda file: -file.stat().st_size):
        if file.parent.name not in ("kernels", "rig", "cli"):  # the first two simulate a GPU
            commands[str(file.relative_to(ROOT))] = [*pytest, str(file), "-k", ON_A_GPU]
    return {"tests/cli": [*pytest, "tests/cli"], **commands}  # the command line chooses the GPU by itself


def write(path: Path, card: str, steps: list[Step]) -> None:
    installed = {package.name.lower(): package.version for package in importlib.metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed)
    parts = [f"# {card}", f"Python {platform.python_version()}, {versions}"]
    for name, outcome, output in steps:
        tables = name in BENCHMARK_LIMITS and outcome == "passed"
        if outcome == "passed" and not tables:
            parts.append(f"- {name}: {output.splitlines()[-1].strip('= ')}")
        else:
            parts += [f"## {name}: {outcome}", output if tables else f"```\n{output}\n```"]
    path.write_text("\n\n".join(parts) + "\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="rehearse without a GPU, at tiny sizes")
    parser.add_argument("--wheels", type=Path, help="a folder of pure-Python wheels that the machine lacks")
    parser.add_argument("-o", "--output", type=Path, default=Path("gpu-results.md"))
    options, deadline = parser.parse_args(), time.monotonic() + TEST_LIMIT

    paths = [ROOT, ROOT / "kernels", *(options.wheels.resolve().glob("*.whl") if options.wheels else [])]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths)), "JAX_PLATFORMS": "cpu"}
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    card = "A rehearsal on the CPU" if options.cpu else run("the card", query, deadline, environment).output

    testing = {**environment, "MAXSEP_TEST_GPU": "0" if options.cpu else "1", "OMP_NUM_THREADS": "2"}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        started = [pool.submit(run, name, command, deadline, testing) for name, command in checks(options.cpu).items()]
    steps = [step for step in (future.result() for future in started) if step.outcome != "has no such tests"]
    write(options.output, card, steps)
    environment["PYTHONWARNINGS"] = "ignore"  # those of torch.compile would bury the tables
    for name, limit in BENCHMARK_LIMITS.items():
        deadline += limit
        mode = ["--device", "cpu", "--quick"] if options.cpu else ["--device", "cuda"]
        steps.append(run(name, [sys.executable, "-m", f"benchmarks.{name}", *mode], deadline, environment))
        write(options.output, card, steps)
    return any(step.outcome != "passed" for step in steps)


if __name__ == "__main__":
    sys.exit(main())
