"""The labelling page: the time from a key to the next text, how soon answers count, memory, and the model it gives.

It drives the real command, and needs the extra `label`, Playwright, Chromium and psutil. Parts can be run on their own,
as in `python -m benchmarks.page keys memory`.
"""

import argparse
import csv
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet
from playwright.sync_api import sync_playwright
from sklearn.metrics import f1_score

import maxsep_gpu as ms
from maxsep_gpu._page.turns import PLANNED_PICKS
from tests.page.served import CHROMIUM_FLAGS, Served, find_chromium, read_lines, start_maxsep, wait_for

from .timing import machine, table
from .traffic_sets import load

Rows = tuple[np.ndarray, Sequence[str], np.ndarray]  # features, texts and true labels

# A timer that is set in an animation frame runs once that frame has been painted.
STOPWATCH = """() => {
    window.times = [];
    window.requests = [];
    const note = (entries) => requests.push(...entries.getEntriesByName(`${origin}/api/answer`).map((e) => e.duration));
    new PerformanceObserver(note).observe({ type: "resource" });
    let pressed;
    addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
    const stop = () => times.push(performance.now() - pressed);
    const observer = new MutationObserver(() => requestAnimationFrame(() => setTimeout(stop)));
    observer.observe(document.getElementById("text"), { childList: true });
}"""


def as_table(X: np.ndarray, texts: Sequence[str]) -> pa.Table:
    return pa.table({"text": list(texts), "embedding": pa.FixedSizeListArray.from_arrays(X.ravel(), X.shape[1])})


def clusters(rows: int, seed: int = 0) -> Rows:
    """Twenty classes in 128 features, with texts of about 100 characters."""
    rng, centres = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(20, 128))
    y = rng.integers(len(centres), size=rows)
    X = (centres[y] + rng.normal(size=(rows, 128))).astype(np.float32)
    return (
        X,
        [f"Request {seed}-{row} " + "about something " * 5 for row in range(rows)],
        np.char.add("c", y.astype(str)),
    )


def large_pool(quick: bool) -> Rows:
    """16,000 real texts of four sets, whose classes are kept apart."""
    if quick:
        return clusters(300)
    pools = [load(name).pool for name in ("banking77", "hwu64", "atis", "trec")]
    texts = [text for pool in pools for text in pool.texts]
    labels = np.concat([np.char.add(pool.labels, f"_{number}") for number, pool in enumerate(pools)])
    return np.concat([pool.X for pool in pools])[:16_000], texts[:16_000], labels[:16_000]


def answer(server: Served, view: dict, labels: np.ndarray) -> dict:
    row = view["card"]["row"]
    return server.post("answer", row=row, label=str(labels[row]))


def begun(folder: Path, quick: bool) -> tuple[Served, np.ndarray, str]:
    """A server on the large pool, with some labels in its sheet already; the true labels; and a description."""
    X, texts, labels = large_pool(quick)
    pyarrow.parquet.write_table(as_table(X, texts), folder / "pool.parquet")
    start = time.perf_counter()
    server = Served(folder)
    opening = time.perf_counter() - start
    view = server.post("open")
    for _ in range(20 if quick else 300):
        view = answer(server, view, labels)
    wait_for(lambda: server.get("measures")["picked_from"] == view["labelled"])
    pool = f"{len(X):,} rows of {X.shape[1]:,} features in {np.unique(labels).size} classes"
    return server, labels, f"On {pool}, which opened in {opening:.0f} s, after {view['labelled']} labels"


def bare_write_milliseconds(path: Path) -> list[float]:
    """What the disk takes to replace a file like the sheet safely."""
    contents, times = path.read_bytes(), []
    for _ in range(100):
        start = time.perf_counter()
        with path.with_name("draft").open("wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        path.with_name("draft").replace(path.with_name("copy"))
        times.append(1000 * (time.perf_counter() - start))
    return times


def keys(folder: Path, quick: bool) -> str:
    server, labels, setting = begun(folder, quick)
    with server, sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=find_chromium(), args=CHROMIUM_FLAGS).new_page()
        page.goto(server.address)
        page.locator("#keys button").first.wait_for()
        page.evaluate(STOPWATCH)
        (worker,) = (child for child in psutil.Process(server.process.pid).children() if child.num_threads() > 1)
        worker.cpu_percent()
        for count in range(1, 6 if quick else 201):
            label = labels[int(page.locator("#place").inner_text().removeprefix("row "))]
            if label in (names := page.locator("#keys bdi").all_inner_texts()):
                page.keyboard.press(str(names.index(label) + 1))
            else:
                page.locator("#class").fill(label)
                page.keyboard.press("Shift+Enter")
            time.sleep(0.15)
            wait_for(lambda count=count: page.evaluate("times.length") == count)
        load, times = worker.cpu_percent(), page.evaluate("times")
        runs = {
            "from a key to the painted text": times,
            "of which the request": page.evaluate("requests"),
            "a bare write and fsync of the sheet": bare_write_milliseconds(server.sheet),
        }
    lines = [[name, *(f"{t:.1f} ms" for t in np.percentile(run, [50, 99, 100]))] for name, run in runs.items()]
    setting += f": {len(times)} answers in Chromium, while picks and fits kept {load / 100:.1f} cores busy."
    return f"{setting}\n\n" + table(["", "median", "99th percentile", "longest"], lines)


def lag(folder: Path, quick: bool) -> str:
    server, labels, setting = begun(folder, quick)
    with server:
        view, history = server.post("open"), []
        start = time.perf_counter()
        for second in range(1, 4 if quick else 61):
            view = answer(server, view, labels)
            time.sleep(max(start + second - time.perf_counter(), 0))
            measures = server.get("measures")
            history.append([view["labelled"] - measures[key] for key in ("picked_from", "fitted_to")])
    # An answer that the picks know of still waits for the row on the screen, the planned picks and one random row.
    behind = np.array(history) + np.array([1 + PLANNED_PICKS + 1 + 1, 0])
    names = ["rows from an answer to the first pick that knows of it", "answers that the panel's model has not seen"]
    lines = [[name, f"{np.median(rows):.0f}", rows.max()] for name, rows in zip(names, behind.T, strict=True)]
    return f"{setting}: {len(behind)} answers, one a second.\n\n" + table(["", "median", "most"], lines)


def peak_gigabytes(process: psutil.Process) -> float:
    """The most resident memory that Linux has seen it hold."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def memory(folder: Path, quick: bool) -> str:
    lines, part = [], 100 if quick else 20_000
    for parts in (1, 5) if quick else (5, 50):
        with pyarrow.parquet.ParquetWriter(folder / "pool.parquet", as_table(*clusters(1)[:2]).schema) as writer:
            for seed in range(parts):
                writer.write_table(as_table(*clusters(part, seed)[:2]))
        start = time.perf_counter()
        with Served(folder, sheet=f"labels-{parts}.csv") as server:
            view = server.post("open")
            opening, process = time.perf_counter() - start, psutil.Process(server.process.pid)
            assert view["rows"] == parts * part
            peaks = peak_gigabytes(process), max(map(peak_gigabytes, process.children()))
        lines.append([f"{parts * part:,}", f"{opening:.1f} s", *(f"{peak:.2f} GB" for peak in peaks)])
    setting = "Clusters of 128 features, with texts of 100 characters, in a Parquet file."
    return f"{setting}\n\n" + table(
        ["rows", "until the first row", "peak memory of the server", "of its worker"], lines
    )


def model_of_the_page(folder: Path, labels: np.ndarray, answers: int) -> Path:
    """In place of a second for each answer, this waits whenever the picks are ten answers behind."""
    with Served(folder, sheet="page.csv") as server:
        view = server.post("open")
        for count in range(1, answers + 1):
            view = answer(server, view, labels)
            wait_for(lambda count=count: server.get("measures")["picked_from"] >= count - 9)
        return folder / server.post("save", name="page.npz", replace=False)["path"]


def model_of_the_rounds(folder: Path, labels: np.ndarray, answers: int) -> Path:
    """Three rounds of picks, the first with as many random rows."""

    def maxsep(*arguments: str) -> None:
        with start_maxsep(folder, *arguments) as command:
            assert command.wait() == 0

    n = str(answers // 4)
    for options in (["--random", n], ["--labelled", "rounds.csv"], ["--labelled", "rounds.csv"]):
        maxsep("pick", "pool.parquet", "-n", n, *options, "-o", "rounds.csv")
        lines = [line | {"label": labels[int(line["row"])]} for line in read_lines(folder / "rounds.csv")]
        with (folder / "rounds.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(lines[0]))
            writer.writeheader()
            writer.writerows(lines)
    maxsep("fit", "pool.parquet", "rounds.csv", "--unlabelled", "-o", "rounds.npz")
    return folder / "rounds.npz"


def accuracy(folder: Path, quick: bool) -> str:
    answers, shuffles = (40, 1) if quick else (400, 3)
    lines = []
    for name in ["clusters"] if quick else ["router", "trec"]:
        if quick:
            (X, texts, labels), (test_X, _, truth) = clusters(300), clusters(100, seed=1)
        else:
            pool, test = load(name).pool, load(name).test
            X, texts, labels, test_X, truth = pool.X, pool.texts, pool.labels, test.X, test.labels
        scores = []
        for seed in range(shuffles):
            order, place = np.random.default_rng(seed).permutation(len(X)), Path(tempfile.mkdtemp(dir=folder))
            pyarrow.parquet.write_table(as_table(X[order], [texts[row] for row in order]), place / "pool.parquet")
            for way in (model_of_the_page, model_of_the_rounds):
                predicted = ms.load(way(place, labels[order], answers)).predict(test_X)
                macro_f1 = f1_score(truth, predicted, average="macro", labels=np.unique(truth))
                scores.append([100 * np.mean(predicted == truth), 100 * macro_f1])
        page, rounds = np.array(scores[::2]), np.array(scores[1::2])
        means = ["{:.1f} / {:.1f}".format(*part.mean(axis=0)) for part in (page, rounds)]
        lines.append([name, *means, ", ".join(f"{gap:+.1f}" for gap in (page - rounds)[:, 0])])
    setting = (
        f"Accuracy / macro F1 on the test rows after {answers} answers: the mean of {shuffles} shuffles of the pool."
    )
    return f"{setting}\n\n" + table(["set", "the page", "rounds of `pick`", "difference in accuracy, each"], lines)


def main() -> None:
    parts = {part.__name__: part for part in (keys, lag, memory, accuracy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"some of {', '.join(parts)}")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that the script works")
    given = parser.parse_args()
    print(f"{machine('numpy', 'scipy', 'flask', 'waitress', 'playwright')}.\n")
    for name in given.parts:
        with tempfile.TemporaryDirectory() as folder:
            print(parts[name](Path(folder), given.quick), flush=True)


if __name__ == "__main__":
    main()
