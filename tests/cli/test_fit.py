import os
from pathlib import Path

import numpy as np
import pytest

import maxsep_gpu as ms

from ..problems import close
from .data import COLUMNS, NAMES, SEEN, S, X, Y, write_csv


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("--method eszsl", ms.ESZSL()),
        ("--feature-ridge 2", ms.ESZSL(feature_ridge=2)),
        ("--signatures data.npz:S", ms.ESZSL(S)),
        ("", ms.SimplexClassifier()),
        ("--no-balanced --ridge 0.5", ms.SimplexClassifier(balanced=False, ridge=0.5)),
        ("--balanced --signatures wide.npy", ms.SimplexClassifier(X[:9], balanced=True)),
        (
            "--signatures data.npz:S --feature-ridge 3 --attribute-ridge 0",
            ms.ESZSL(S, feature_ridge=3, attribute_ridge=0),
        ),
        ("--signatures wide.npy --prior identity", ms.ESZSL(X[:9], prior="identity")),
        ("--signatures data.npz:S --tune --objective gzsl", ms.ESZSLCV(S, objective="gzsl")),
    ],
)
@pytest.mark.filterwarnings("ignore:the best .* ridge", "ignore:the signatures are no nearer")
def test_fit_equals_the_estimator(maxsep, options, model):
    np.save("wide.npy", X[:9])
    maxsep(f"fit data.npz:x data.npz:y {options} -o model.npz")
    close(ms.load("model.npz").decision_function(X), model.fit(X[SEEN], Y[SEEN]).decision_function(X))


@pytest.mark.parametrize(
    ("method", "model"), [("eszsl", ms.ESZSL()), ("means", ms.NearestMean()), ("simplex", ms.SimplexClassifier())]
)
def test_each_method_on_a_table(maxsep, method, model):
    maxsep(f"fit table.csv --label animal --id ticket --method {method} -o model.npz")
    assert maxsep.said == (
        "read table.csv: 90 rows of 8 features in columns a, b, c, ..., h; labels from column 'animal'; "
        "ids from column 'ticket'; header on line 1; 0 lines skipped\n"
    )
    loaded = ms.load("model.npz")
    assert (loaded.classes_.tolist(), loaded.feature_names_in_.tolist()) == (NAMES.tolist(), COLUMNS)
    close(loaded.decision_function(X), model.fit(X, NAMES[Y]).decision_function(X))


@pytest.mark.filterwarnings("ignore:the best .* ridge")
def test_tuning_on_a_table(maxsep):
    write_csv("seen.csv", ([*x, name] for x, name in zip(X[SEEN].tolist(), NAMES[Y[SEEN]], strict=True)))
    maxsep("fit seen.csv seen.csv:9 --signatures classes.csv --tune -o model.npz")
    close(ms.load("model.npz").decision_function(X), ms.ESZSLCV(S).fit(X[SEEN], Y[SEEN]).decision_function(X))


def test_signatures_in_the_features_space_are_matched_by_column_name(maxsep):
    write_csv("names.csv", [["name", *COLUMNS[::-1]], ["yak", *X[0, ::-1]], ["ant", *X[1, ::-1]]])
    assert "9 seen and 1 unseen" in maxsep(
        "fit table.csv --label animal --method simplex --signatures names.csv -o m.npz"
    )
    expected = ms.SimplexClassifier({"yak": X[0], "ant": X[1]}).fit(X, NAMES[Y])
    close(ms.load("m.npz").decision_function(X), expected.decision_function(X))


def test_labels_are_numbers_only_if_the_last_is_too(maxsep):
    for last, classes in [("8", list(range(9))), ("other", [*"012345678", "other"])]:
        write_csv("t.csv", ([*x, label] for x, label in zip(X.tolist(), [*Y[:-1], last], strict=True)))
        maxsep("fit t.csv --label 9 -o model.npz")
        assert ms.load("model.npz").classes_.tolist() == classes


def test_the_type_of_labels_is_kept(maxsep):
    np.save("y.npy", Y.astype("i2"))
    maxsep("fit X.npy y.npy -o model.npz")
    np.testing.assert_array_equal(ms.load("model.npz").classes_, np.arange(9, dtype="i2"), strict=True)


@pytest.mark.parametrize("options", ["--signatures data.npz:S", "--signatures wide.npy --method simplex"])
def test_labels_from_one_get_a_warning(maxsep, options):
    np.save("wide.npy", X[:9])
    np.save("y.npy", Y % 8 + 1)
    maxsep(f"fit X.npy y.npy {options} -o model.npz")
    assert maxsep.said.startswith("warning: labels count from 0")


def test_too_many_columns_are_refused_before_the_rows_are_read(maxsep, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._core.checks.memory_bytes", lambda like: 2**33)
    np.save("y.npy", np.arange(40_000) % 2)
    huge = np.lib.format.open_memmap(Path("huge").mkdir() or "huge/X.npy", "w+", "u1", (40_000, 40_000))  # sparse
    monkeypatch.setattr(ms.ESZSL, "partial_fit", None)
    maxsep("fit huge/X.npy y.npy --method eszsl -o model.npz", fails="reduce the 40,000 features")
    os.remove(huge.filename)


def test_few_rows_of_many_columns_fit(maxsep):
    write_csv("wide.csv", [[*np.eye(3, 40_000)[i], "abc"[i]] for i in range(3)])
    assert "3 rows of 40,000 features" in maxsep("fit wide.csv --label 40001 --method eszsl -o model.npz")


def test_the_library_s_warnings_name_the_file_s_lines_and_the_flags(maxsep):
    rows = [[*x, "" if i < 3 else Y[i]] for i, x in enumerate(X.tolist())]
    rows[50][:8] = [1000] * 8
    write_csv("t.csv", [[*COLUMNS, "label"], *rows])
    maxsep("fit t.csv --label label -o model.npz")
    assert "warning: line 52 of t.csv alone holds" in maxsep.said
    maxsep("fit X.npy y.npy --signatures data.npz:S --method simplex -o model.npz", fails="use --method eszsl")
