"""Our threads beside those of NumPy's BLAS, which keep spinning after a matrix product: what each setting does."""

from functools import partial

import numpy as np

import maxsep_gpu as ms

from .timing import in_new_process, machine, options, race, table

SETTINGS = [{}, {"OPENBLAS_THREAD_TIMEOUT": "4"}, {"NUMBA_NUM_THREADS": "1"}, {"OPENBLAS_NUM_THREADS": "1"}]
ROUNDS = 3  # the settings take turns, so that a slow spell of the machine falls on all of them


def measure(rows: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    x, matrix = rng.standard_normal((rows, 64), "f4"), rng.standard_normal((999, 64), "f4")
    scores = x @ matrix.T
    runs = {
        "product": partial(np.matmul, x, matrix.T, out=scores),
        "logsumexp": partial(ms.logsumexp, scores),
        "one after the other": lambda: ms.logsumexp(np.matmul(x, matrix.T, out=scores)),
        "topk(x, 5, W)": partial(ms.topk, x, 5, matrix),
    }
    return race(runs, rounds=2, rest=0.1)


def main() -> None:
    rows, rounds, settings = (10, 1, SETTINGS[:1]) if options(__doc__).quick else (10_000, ROUNDS, SETTINGS)
    results = [[in_new_process("threads", f"measure({rows})", setting) for setting in settings] for _ in range(rounds)]
    names, lines = list(results[0][0]), []
    for setting, turns in zip(settings, zip(*results, strict=True), strict=True):
        spelt = " ".join(f"{name}={value}" for name, value in setting.items()) or "none"
        lines.append([spelt, *(f"{min(turn[name] for turn in turns) * 1e3:.1f} ms" for name in names)])
    print(f"{machine('numpy', 'numba')}. {rows:,} rows of 64 features, 999 prototypes, float32.\n")
    print(table(["setting", *names], lines))


if __name__ == "__main__":
    main()
