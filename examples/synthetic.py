"""The synthetic experiment of the ESZSL paper, in outline: python -m examples.synthetic

A class has 100 random binary attributes. Its rows are their image in 10 features under one random linear map, plus
noise. ESZSL is tuned on the training classes, and tested among 100 others.
"""

import argparse
import warnings

import numpy as np

from benchmarks.timing import table
from maxsep_gpu import ESZSLCV, NearestMean

ATTRIBUTES, FEATURES, UNSEEN, ROWS = 100, 10, 100, 50
NOISE = 0.1  # its variance, in each attribute of each row


def trial(seen: int, seed: int) -> tuple[float, float]:
    """The accuracy of ESZSL, and of the unseen classes' true means, which no zero-shot method is given."""
    rng = np.random.default_rng(seed)
    mixing, signatures = rng.standard_normal((ATTRIBUTES, FEATURES)), rng.choice([-1, 1], (seen + UNSEEN, ATTRIBUTES))
    y, unseen = np.repeat(np.arange(seen + UNSEEN), ROWS), np.arange(seen, seen + UNSEEN)
    X = (signatures[y] + rng.normal(0, NOISE**0.5, (y.size, ATTRIBUTES))) @ mixing
    model = ESZSLCV(signatures).fit(X[y < seen], y[y < seen])
    oracle = NearestMean("euclidean").fit(signatures[unseen] @ mixing, unseen)
    test, truth = X[y >= seen], y[y >= seen]
    return np.mean(model.predict(test, classes=unseen) == truth), oracle.score(test, truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=20)
    trials, rows = parser.parse_args().trials, []
    warnings.filterwarnings("ignore", "the best .* on the edge")  # accuracy is flat toward small ridges here
    for seen in (50, 100, 200, 300, 400, 500):
        results = np.array([trial(seen, seed) for seed in range(trials)]).T
        rows.append([seen, *(f"{values.mean():.3f} ± {values.std():.3f}" for values in results)])
    print(table(["training classes", "ESZSL", "nearest true mean"], rows))


if __name__ == "__main__":
    main()
