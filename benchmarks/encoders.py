"""Four encoders with both settings of `layers`: the table of docs/text.md.

The labels are picked in three rounds of 100, and the rest of the pool has none. The texts are three sets in the folder
`traffic` of MAXSEP_DATA. With --quick, only the default encoder runs, so that no other is downloaded.
"""

from functools import partial

import numpy as np

import maxsep_gpu as ms
from maxsep_gpu.text import DEFAULT_ENCODER
from maxsep_gpu.text._opening import open_encoder

from .jobs import DATA
from .manual import publish
from .timing import machine, race, table
from .traffic_sets import features, read

ENCODERS = {
    DEFAULT_ENCODER: "speed, and topics",
    "intfloat/e5-small-v2": "classes of form, such as question types",
    "sentence-transformers/all-mpnet-base-v2": "a larger model, if you have a GPU",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "other languages",
}
SETS = ("hwu64", "atis", "trec")


def accuracy(name: str, encoder: str, layers: str, picks: int, rows: int | None = None) -> float:
    """In percent, after three rounds of so many picks."""
    (texts, y), (test_texts, truth) = read(name, "pool"), read(name, "test")
    X, y = features(texts[:rows], layers, encoder), y[:rows]
    labelled = np.empty(0, int)
    for _ in range(3):
        labelled = np.r_[labelled, ms.representatives(X, picks, labelled=labelled, labels=y[labelled])]
    model = ms.SimplexClassifier().fit(X, np.where(np.isin(np.arange(y.size), labelled), y, ""))
    return 100 * model.score(features(test_texts[:rows], layers, encoder), truth[:rows])


def texts_a_second(names: tuple[str, ...], rows: int) -> dict[str, float]:
    texts = [text for name in SETS for text in read(name, "test")[0][:rows]]
    runs = {name: partial(open_encoder(name, "cpu").rows, texts, "all") for name in names}
    return {name: len(texts) / seconds for name, seconds in race(runs, rounds=1).items()}


def encoders(quick: bool) -> str:
    names, picks, rows = ((DEFAULT_ENCODER,), 10, 60) if quick else (tuple(ENCODERS), 100, None)
    lines = []
    for encoder, speed in texts_a_second(names, 4 if quick else 64).items():
        pairs = ([accuracy(name, encoder, layers, picks, rows) for layers in ("all", "last")] for name in SETS)
        cells = ("{:.1f} ({:.1f})".format(*pair) for pair in pairs)
        lines.append([f"`{encoder}`", *cells, f"{speed:.0f}", ENCODERS[encoder]])
    header = ["Encoder", *map(str.upper, SETS), "Texts a second", "Choose it for"]
    return f"{table(header, lines)}\n{machine('sentence-transformers', 'torch')}.\n"


if __name__ == "__main__":
    publish(__doc__, "text.md", [DATA / "traffic"], {"encoders": encoders})
