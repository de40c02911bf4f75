"""Four encoders with both settings of `layers`: the accuracy from 300 labels, and the speed.

The labels are picked in three rounds of 100, and the rest of the pool has none. The texts are three sets in the folder
`traffic` of MAXSEP_DATA. With --quick, only the default encoder runs, so that no other is downloaded.
"""

from functools import partial

import numpy as np

import maxsep_gpu as ms
from maxsep_gpu.text import DEFAULT_ENCODER
from maxsep_gpu.text._opening import open_encoder

from .timing import machine, options, race, table
from .traffic_sets import features, read

ENCODERS = (
    DEFAULT_ENCODER,
    "sentence-transformers/all-mpnet-base-v2",
    "intfloat/e5-small-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)
SETS = ("hwu64", "atis", "trec")
LAYERS = ("last", "all")


def accuracy(name: str, encoder: str, layers: str, picks: int, rows: int | None = None) -> float:
    """In percent, after three rounds of so many picks."""
    (texts, y), (test_texts, truth) = read(name, "pool"), read(name, "test")
    X, y = features(texts[:rows], layers, encoder), y[:rows]
    labelled = np.empty(0, int)
    for _ in range(3):
        labelled = np.r_[labelled, ms.representatives(X, picks, labelled=labelled, labels=y[labelled])]
    model = ms.SimplexClassifier().fit(X, np.where(np.isin(np.arange(y.size), labelled), y, ""))
    return 100 * model.score(features(test_texts[:rows], layers, encoder), truth[:rows])


def texts_a_second(encoders: tuple[str, ...], rows: int) -> dict[tuple[str, str], float]:
    texts = [text for name in SETS for text in read(name, "test")[0][:rows]]
    loaded = {encoder: open_encoder(encoder, "cpu") for encoder in encoders}
    runs = {(name, layers): partial(loaded[name].rows, texts, layers) for name in encoders for layers in LAYERS}
    return {setting: len(texts) / seconds for setting, seconds in race(runs, rounds=1).items()}


def main() -> None:
    quick = options(__doc__).quick
    encoders, picks, rows = (ENCODERS[:1], 10, 60) if quick else (ENCODERS, 100, None)
    print(f"{machine('sentence-transformers', 'torch')}. Accuracy in percent, and speed on the CPU.\n")
    lines = []
    for (encoder, layers), speed in texts_a_second(encoders, 4 if quick else 64).items():
        figures = [accuracy(name, encoder, layers, picks, rows) for name in SETS]
        cells = (f"{figure:.1f}" for figure in (*figures, np.mean(figures)))
        lines.append([f"`{encoder}`", layers, *cells, f"{speed:.0f}"])
    print(table(["encoder", "layers", *SETS, "mean", "texts a second"], lines))


if __name__ == "__main__":
    main()
