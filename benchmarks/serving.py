"""An ONNX file that takes texts, beside `TextClassifier.predict`: the tables of docs/shipping.md. Linux.

The texts come from the folder `traffic` of MAXSEP_DATA.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

import maxsep_gpu as ms
from maxsep_gpu.text import DEFAULT_ENCODER, TextClassifier
from maxsep_gpu.text._opening import open_encoder

from .jobs import DATA
from .manual import percent, publish
from .timing import machine, race, table
from .traffic_sets import features, read

SETS = ("router", "trec")
FILES = {"float32": "float32.onnx", "`--int8`": "int8.onnx"}
LABELS, QUERIES, BATCH = 300, 30, 256
ADDITIONS = (" 🙏🎉", " спасибо", " 谢谢你", " شكرا", " ขอบคุณ", "\n\tMerci, très bien !")
WEIGHTS = 6 * 12 * 384**2  # in the matrices of the default encoder's six layers
SCRATCH = tempfile.TemporaryDirectory()

# Each prints its peak memory in kB as soon as it has answered one text.
PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0], flush=True)"
WITH_TORCH = """
import sys
from maxsep_gpu.text import TextClassifier
TextClassifier.load(sys.argv[1], device="cpu").predict(["Where is my card?"])
"""
WITH_ONNX = """
import sys, onnxruntime, tokenizers
session = onnxruntime.InferenceSession(sys.argv[1])
tokenizer = tokenizers.Tokenizer.from_str(session.get_modelmeta().custom_metadata_map["tokenizer"])
tokens = tokenizer.encode("Where is my card?")
session.run(["label"], {"input_ids": [tokens.ids], "attention_mask": [tokens.attention_mask]})
"""


@cache
def exported(name: str, quick: bool) -> Path:
    """A folder with a model of a set's whole pool, of which some random rows are labelled, and its ONNX files."""
    texts, labels = (column[: 100 if quick else None] for column in read(name, "pool"))
    y = labels.astype(object)
    y[np.random.default_rng(0).permutation(len(y))[LABELS:]] = None
    classifier = ms.SimplexClassifier().fit(features(texts), y)
    open_encoder(DEFAULT_ENCODER, "cpu").record("all").attach_to(classifier)
    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name))
    ms.save(classifier, folder / "model.npz")
    for file in FILES.values():
        ms.export_onnx(TextClassifier.load(folder / "model.npz", device="cpu"), folder / file, int8="int8" in file)
    return folder


def server(path: Path) -> Callable[[list[str]], list[np.ndarray]]:
    """A function from texts to their labels and probabilities."""
    session = onnxruntime.InferenceSession(path)
    tokenizer = Tokenizer.from_str(session.get_modelmeta().custom_metadata_map["tokenizer"])

    def answer(texts: list[str]) -> list[np.ndarray]:
        tokens = tokenizer.encode_batch(texts)
        inputs = {"input_ids": [t.ids for t in tokens], "attention_mask": [t.attention_mask for t in tokens]}
        return session.run(["label", "probabilities"], inputs)

    return answer


def odd_texts(texts: list[str]) -> list[str]:
    """Texts with emoji and other scripts, those by themselves, and texts of up to five windows."""
    mixed = [text + ADDITIONS[i % len(ADDITIONS)] for i, text in enumerate(texts[:60])]
    return [*mixed, *ADDITIONS, *(" ".join(texts[count : 2 * count]) for count in (15, 20, 30, 50, 90))]


def agreement(quick: bool) -> str:
    lines = []
    for name in SETS[: 1 if quick else None]:
        folder = exported(name, quick)
        tests, truth = (column[: 100 if quick else None] for column in read(name, "test"))
        texts, model = tests + odd_texts(tests), TextClassifier.load(folder / "model.npz", device="cpu")
        with warnings.catch_warnings(action="ignore"):  # of the scripts that the encoder does not know
            probabilities = model.predict_proba(texts)
        labels = model.classes_[probabilities.argmax(axis=1)]
        lines.append([f"`{name}`", "the model", "", percent(np.mean(labels[: len(tests)] == truth)), "", ""])
        order = np.random.default_rng(0).permutation(len(texts))
        for kind, file in FILES.items():
            answer = server(folder / file)
            batches = [answer([texts[i] for i in order[start : start + 64]]) for start in range(0, len(texts), 64)]
            served, served_probabilities = (
                np.concatenate(part)[order.argsort()] for part in zip(*batches, strict=True)
            )
            size, accuracy = (folder / file).stat().st_size / 1e6, np.mean(served[: len(tests)] == truth)
            changed = f"{np.count_nonzero(served != labels)} of {len(texts):,}"
            moved = np.abs(served_probabilities - probabilities).max()
            lines.append(["", kind, f"{size:.1f} MB", percent(accuracy), changed, f"{moved:.1g}"])
    return table(["Set", "", "File", "Accuracy", "Labels changed", "Largest change of a probability"], lines)


def first_answer(program: str, path: Path) -> tuple[float, float]:
    """The seconds from a new process's start to its first answer, and its peak memory in MB. Nothing is downloaded."""
    command, environment = [sys.executable, "-c", program + PEAK, path], os.environ | {"HF_HUB_OFFLINE": "1"}
    start = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        kilobytes = int(process.stdout.readline())
        return time.perf_counter() - start, kilobytes / 1e3


def one_by_one(answer: Callable[[list[str]], object], texts: list[str]) -> None:
    for text in texts:
        answer([text])


def speed(quick: bool) -> str:
    lines = []
    for name in SETS[: 1 if quick else None]:
        folder, texts = exported(name, quick), read(name, "test")[0][: 8 if quick else BATCH]
        model = TextClassifier.load(folder / "model.npz", device="cpu")
        answers = {"`predict`": model.predict} | {kind: server(folder / file) for kind, file in FILES.items()}
        programs = [(WITH_TORCH, "model.npz"), *((WITH_ONNX, file) for file in FILES.values())]
        alone = race({kind: partial(one_by_one, run, texts[:QUERIES]) for kind, run in answers.items()}, 3, rest=0.2)
        together = race({kind: partial(run, texts) for kind, run in answers.items()}, 2, rest=0.2)
        for i, (kind, (program, file)) in enumerate(zip(answers, programs, strict=True)):
            seconds, memory = first_answer(program, folder / file)
            times = alone[kind] / len(texts[:QUERIES]), together[kind] / len(texts)
            cells = [*(f"{1e3 * each:.2f} ms" for each in times), f"{seconds:.2f} s", f"{memory:,.0f} MB"]
            lines.append([f"`{name}`" * (i == 0), kind, *cells])
        lines.append(["", "float32 products alone", "", f"{1e3 * products_alone(model, texts):.2f} ms", "", ""])
    header = ["Set", "", "One query", f"A text among {BATCH}", "First answer", "Peak memory"]
    return f"{table(header, lines)}\n{machine('torch', 'sentence-transformers', 'onnxruntime', 'tokenizers')}.\n"


def products_alone(model: TextClassifier, texts: list[str]) -> float:
    """The seconds for a text's multiplications in the encoder, at the rate of one large product in NumPy."""
    square = np.ones((2048, 2048), np.float32)
    seconds = race({"product": lambda: square @ square}, 3, rest=0.2)["product"]
    tokens = np.mean([len(ids) for ids in model.loaded_encoder().windows.tokenize(texts)])
    return float(tokens * WEIGHTS * seconds / len(square) ** 3)


if __name__ == "__main__":
    publish(__doc__, "shipping.md", [DATA / "traffic"], {"agreement": agreement, "speed": speed})
