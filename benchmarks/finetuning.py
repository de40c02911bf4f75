"""`TextClassifier(finetune=True)` beside the untrained encoder, on the sets in the folder `traffic` of MAXSEP_DATA.

A whole run takes over an hour of one core. Each result is kept in the folder that MAXSEP_CACHE names, if it is set,
so a run that was stopped goes on where it was. Empty that folder after a change to the library.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from sklearn.metrics import f1_score

import maxsep_gpu as ms
from maxsep_gpu.text import DEFAULT_ENCODER, TextClassifier, _training
from maxsep_gpu.text._opening import open_encoder

from .timing import machine, table
from .traffic_sets import SETS, Split, Traffic, features, load, read

QUICK = "--quick" in sys.argv
TUNING_SETS = ("hwu64", "atis", "trec", "reviews")  # the training's settings were chosen on these alone
ROUNDS = (8, 8) if QUICK else (100, 100, 100)
FEW, FEW_POOL = 20, 500
DRAWS = 1 if QUICK else 20
SMALL_POOL, PICKED, RANDOM, FRESH = (40, 16, 12, 10) if QUICK else (300, 60, 100, 300)


def remembered(measure: Callable[..., Any], *arguments: Any) -> Any:
    """The result of a call, from an earlier run if one made it."""
    if QUICK or "MAXSEP_CACHE" not in os.environ:
        return measure(*arguments)
    path = Path(os.environ["MAXSEP_CACHE"], "-".join(map(str, [measure.__name__, *arguments])) + ".json")
    if not path.exists():
        result = json.dumps(measure(*arguments))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(result)
    return json.loads(path.read_text())


def job(name: str) -> Traffic:
    if not QUICK:
        return load(name)
    splits = (read(name, split) for split in ("pool", "test"))
    return Traffic(name, *(Split(texts[:60], labels[:60], features(texts[:60])) for texts, labels in splits))


def part(split: Split, rows: np.ndarray) -> Split:
    return Split([split.texts[row] for row in rows], split.labels[rows], split.X[rows])


def picks(pool: Split, rounds: tuple[int, ...] = ROUNDS) -> np.ndarray:
    rows = ms.representatives(pool.X, rounds[0])
    for count in rounds[1:]:
        rows = np.r_[rows, ms.representatives(pool.X, count, labelled=rows, labels=pool.labels[rows])]
    return rows


def only(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The labels of these rows, and "" for the others."""
    return np.where(np.isin(np.arange(len(labels)), rows), labels, "")


def scores(predicted: np.ndarray, truth: np.ndarray) -> list[float]:
    """Accuracy and macro F1, in percent."""
    macro = f1_score(truth, predicted, average="macro", labels=np.unique(truth))
    return [100 * np.mean(predicted == truth), 100 * macro]


def classifier_that_knows(pool: Split, finetune: bool = True) -> TextClassifier:
    """As `pick` leaves it: with the untrained features of the pool in its memory."""
    model = TextClassifier(finetune=finetune, device="cpu", verbose=False)
    record = open_encoder(DEFAULT_ENCODER, "cpu").record("all")
    model._memory._kept = record, dict(zip(pool.texts, pool.X, strict=True))
    return model


def compare(pool: Split, y: np.ndarray, test: Split) -> dict[str, Any]:
    """Both encoders' scores, and the processor seconds of the training alone and of the whole fit around it."""
    result = {"untrained": scores(ms.SimplexClassifier().fit(pool.X, y).predict(test.X), test.labels)}
    train_encoder = _training.train_encoder

    def timed(*arguments: Any, **options: Any) -> Any:
        start = time.process_time()
        weights = train_encoder(*arguments, **options)
        result["training"] = time.process_time() - start
        return weights

    model, start = classifier_that_knows(pool), time.process_time()
    with mock.patch.object(_training, "train_encoder", timed):
        model.fit(pool.texts, y)
    result["fit"] = time.process_time() - start
    new = model.encode(test.texts)
    result["unfamiliar"] = 100 * np.mean(model.classifier_.familiarity(new) < 0.05)
    return result | {"trained": scores(model.classifier_.predict(new), test.labels)}


def picked_labels(name: str) -> dict[str, Any]:
    _, pool, test = job(name)
    return compare(pool, only(pool.labels, picks(pool)), test)


def all_labels(name: str) -> dict[str, Any]:
    _, pool, test = job(name)
    return compare(pool, pool.labels, test)


def few_labels(name: str) -> dict[str, Any]:
    _, pool, test = job(name)
    pool = part(pool, np.random.default_rng(0).permutation(len(pool.texts))[:FEW_POOL])
    return compare(pool, only(pool.labels, picks(pool, (FEW,))), test)


def stated_accuracy(name: str, is_noise: bool, seed: int) -> list[float]:
    """The report's accuracy and its interval, and the accuracy on fresh texts of the same source, in percent."""
    rng, source = np.random.default_rng(seed), job(name).pool
    if is_noise:
        source = source._replace(labels=rng.choice(["heads", "tails"], len(source.texts)))
    order = rng.permutation(len(source.texts))
    pool, fresh = part(source, order[:SMALL_POOL]), part(source, order[-FRESH:])
    random_rows = rng.choice(SMALL_POOL, RANDOM, replace=False)
    y = only(pool.labels, np.r_[random_rows, picks(pool, (PICKED,))])
    model = classifier_that_knows(pool).fit(pool.texts, y, random_rows=random_rows)
    stated = model.report().accuracy
    true = 0.5 if is_noise else np.mean(model.predict(fresh.texts) == fresh.labels)
    return [100 * share for share in (stated.value, stated.low, stated.high, true)]


def file_sizes(name: str) -> list[float]:
    """Megabytes without and with a trained encoder. The loaded model must predict exactly as the saved one."""
    pool, sizes = part(job(name).pool, np.arange(40)), []
    with tempfile.TemporaryDirectory() as folder:
        for finetune in (False, True):
            model = classifier_that_knows(pool, finetune).fit(pool.texts, pool.labels)
            ms.save(model, path := Path(folder, "model.npz"))
            new = job(name).test.texts[:50]
            loaded = TextClassifier.load(path, device="cpu")
            np.testing.assert_array_equal(loaded.predict_proba(new), model.predict_proba(new))
            sizes.append(path.stat().st_size / 1e6)
    return sizes


def pair(figures: Any) -> str:
    return "{:.1f} / {:.1f}".format(*figures)


def comparison(measure: Callable[[str], dict[str, Any]], names: list[str]) -> str:
    results = {name: remembered(measure, name) for name in names}
    groups = {f"`{name}`": [name] for name in names}
    groups["Mean of the sets that chose the settings"] = [name for name in names if name in TUNING_SETS]
    groups["Mean of the other sets"] = [name for name in names if name not in TUNING_SETS]
    rows = []
    for title, members in (groups | {"Mean": names}).items():
        if members:
            untrained, trained, unfamiliar, training, fit = (
                np.mean([results[name][key] for name in members], axis=0)
                for key in ("untrained", "trained", "unfamiliar", "training", "fit")
            )
            times = [f"{training:.0f} s", f"{fit:.0f} s"]
            rows.append([title, pair(untrained), pair(trained), f"{unfamiliar:.1f}", *times])
    return table(["accuracy / macro F1", "untrained", "trained", "unfamiliar", "training", "whole fit"], rows)


def honesty() -> str:
    rows = []
    for title, is_noise in [("`trec`", False), ("coin tosses", True)]:
        stated, low, high, true = np.array([remembered(stated_accuracy, "trec", is_noise, n) for n in range(DRAWS)]).T
        gap = f"{np.mean(stated - true):+.1f} ± {np.std(stated - true) / DRAWS**0.5:.1f}"
        covered = f"{np.sum((low <= true) & (true <= high))} of {DRAWS}"
        rows.append([title, f"{stated.mean():.1f}", f"{true.mean():.1f}", gap, covered])
    return table(["labels", "stated", "true", "difference ± standard error", "intervals that hold the truth"], rows)


def main() -> None:
    parts = ["picked", "all", "few", "report", "file"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that the script works")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=["trec"] if QUICK else list(SETS))
    given = parser.parse_args()

    print(f"{machine('torch', 'sentence-transformers')}. {DEFAULT_ENCODER}. Times are processor seconds.")
    print("A whole fit follows `pick`: it trains, encodes the pool again, and solves for both encoders.")
    print("Unfamiliar are the test texts that the trained model would reject at a level of 0.05, in percent.\n")
    if "picked" in given.only:
        print(f"{sum(ROUNDS)} labels, picked in {len(ROUNDS)} rounds, and the pool:\n")
        print(comparison(picked_labels, given.sets))
    if "all" in given.only:
        print("All of the pool's labels:\n")
        print(comparison(all_labels, given.sets))
    if "few" in given.only:
        print(f"{FEW} picked labels in a pool of {FEW_POOL} texts:\n")
        print(comparison(few_labels, given.sets))
    if "report" in given.only:
        print(f"The report, on pools of {SMALL_POOL} texts of `trec` with {PICKED} picked and {RANDOM} random rows.")
        print(f"The true accuracy is that on {FRESH} fresh texts for each draw, or a half for coin tosses:\n")
        print(honesty())
    if "file" in given.only:
        untrained, trained = remembered(file_sizes, "trec")
        print(f"A trained encoder adds {trained - untrained:.1f} MB to the file, which predicts the same once loaded.")


if __name__ == "__main__":
    main()
