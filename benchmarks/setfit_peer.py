"""SetFit beside `TextClassifier(finetune=True)`, with the same encoder and the same picked labels: pip install setfit

A set takes 8 to 20 minutes of one core, so CI does not run this. Both train in one process on one thread, and the
times are that process's processor seconds, which other work on the machine hardly changes. Results are kept as in
`benchmarks.finetuning`.
"""

import argparse
import contextlib
import sys
import tempfile
import time
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments
from threadpoolctl import threadpool_limits

from maxsep_gpu.text import DEFAULT_ENCODER

from .finetuning import QUICK, ROUNDS, compare, job, only, pair, part, picks, remembered, scores
from .peers import logistic
from .timing import machine, table
from .traffic_sets import SETS, Split

ITERATIONS, BATCH = 1 if QUICK else 20, 16
# SetFit's head is logistic regression with C=1, which on unit vectors seldom predicts a class of two or three labels.
HEAD_STRENGTHS = (1, 10, 100, 1000)


def run_setfit(labelled: Split, test: Split) -> dict[str, Any]:
    classes, numbers = np.unique(labelled.labels, return_inverse=True)
    model = SetFitModel.from_pretrained(DEFAULT_ENCODER, device="cpu")
    examples = Dataset.from_dict({"text": labelled.texts, "label": numbers.tolist()})
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        settings = TrainingArguments(folder, BATCH, num_iterations=ITERATIONS, save_strategy="no", report_to="none")
        trainer = Trainer(model, settings, train_dataset=examples)
        start = time.process_time()
        trainer.train()
        seconds = time.process_time() - start
    predicted = classes[model.predict(test.texts, as_numpy=True)]
    X, new = model.encode(labelled.texts), model.encode(test.texts)
    heads = (logistic(strength).fit(X, labelled.labels) for strength in HEAD_STRENGTHS)
    tuned = max(scores(head.predict(new), test.labels) for head in heads)
    return {"setfit": scores(predicted, test.labels), "setfit tuned": tuned, "setfit training": seconds}


def beside_setfit(name: str) -> dict[str, Any]:
    _, pool, test = job(name)
    rows = picks(pool)
    return compare(pool, only(pool.labels, rows), test) | run_setfit(part(pool, rows), test)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that the script works")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=["trec", "hwu64", "atis", "router"])
    names = parser.parse_args().sets

    torch.set_num_threads(1)
    rows = []
    with threadpool_limits(1):
        for name in names[:1] if QUICK else names:
            result = remembered(beside_setfit, name)
            figures = [pair(result[key]) for key in ("untrained", "trained", "setfit", "setfit tuned")]
            times = [f"{result[key]:.0f} s" for key in ("training", "fit", "setfit training")]
            rows.append([f"`{name}`", *figures, *times, f"{result['training'] / result['setfit training']:.3f}"])
    print(f"{machine('torch', 'sentence-transformers', 'setfit')}. {DEFAULT_ENCODER}, {sum(ROUNDS)} picked labels.")
    print(f"SetFit has num_iterations={ITERATIONS}, batches of {BATCH}, and otherwise its defaults. It uses no pool.")
    print(f"Its tuned head has the C among {HEAD_STRENGTHS} that does best on the test texts, which favours it.")
    print("Times are processor seconds on one thread, in one process. Our whole fit also encodes the pool again.\n")
    models = ["untrained", "trained", "SetFit", "SetFit, tuned head"]
    durations = ["our training", "our whole fit", "SetFit's training", "our training / SetFit's"]
    print(table(["accuracy / macro F1", *models, *durations], rows))


if __name__ == "__main__":
    main()
