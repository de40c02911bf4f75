"""Several labels a row."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow.parquet import read_table, write_table
from sklearn.metrics import f1_score

import maxsep_gpu as ms

from ..libraries import need
from ..problems import close
from .data import X, columns, read_sheet, write_csv, write_sheet

TAGS = np.array(["billing", "café, bar", "urgent"])
HAS = (X[:, :3] > np.median(X[:, :3], axis=0)).astype(int)
LISTS = [TAGS[row > 0].tolist() for row in HAS]
ROWS = [{"x": x, "tags": tags} for x, tags in zip(X.tolist(), LISTS, strict=True)]
WRITERS = {
    "t.parquet": lambda name: write_table(pa.Table.from_pylist(ROWS), name),
    "t.jsonl": lambda name: Path(name).write_text("".join(json.dumps(row) + "\n" for row in ROWS)),
    "json.csv": lambda name: write_sheet(name, [row | {"tags": json.dumps(row["tags"])} for row in ROWS]),
    "python.csv": lambda name: write_sheet(name, ROWS),
    "numpy.csv": lambda name: write_sheet(name, [row | {"tags": np.array(row["tags"])} for row in ROWS]),
}


@pytest.fixture
def model(maxsep):
    WRITERS["t.parquet"]("t.parquet")
    maxsep("fit t.parquet --label tags --method simplex -o model.npz")
    return ms.load("model.npz")


@pytest.mark.parametrize("name", WRITERS)
def test_a_column_of_lists_is_several_labels_a_row(maxsep, name):
    WRITERS[name](name)
    assert "3 tags" in maxsep(f"fit {name} --label tags --method simplex -o model.npz")
    assert ms.load("model.npz").classes_.tolist() == TAGS.tolist()
    close(ms.load("model.npz").predict_proba(X), ms.SimplexClassifier().fit(X, HAS).predict_proba(X))
    maxsep(f"fit {name} --label tags --method eszsl -o model.npz")
    assert "to learn several labels a row, pass --method simplex" in maxsep.said


def test_a_matrix_of_0_and_1_is_too(maxsep):
    np.save("Y.npy", HAS)
    maxsep("fit X.npy Y.npy --method simplex -o model.npz")
    close(ms.load("model.npz").predict_proba(X), ms.SimplexClassifier().fit(X, HAS).predict_proba(X))


def test_score_writes_a_line_for_each_tag_that_holds(maxsep, model):
    maxsep("score X.npy --model model.npz --probabilities -o out.parquet")
    lines, chances = read_table("out.parquet").to_pylist(), model.predict_proba(X)
    expected = {(row, TAGS[tag]): chances[row, tag] for row, tag in np.argwhere(model.predict(X))}
    assert {(line["row"], line["label"]): line["probability"] for line in lines} == pytest.approx(expected)
    assert f"no tag holds for {np.sum(~model.predict(X).any(axis=1))} of 90 rows" in maxsep.said
    maxsep("score X.npy --model model.npz --classes urgent -o out.csv")
    assert columns("out.csv")["row"] == list(map(str, np.flatnonzero(model.predict(X)[:, 2])))


def test_evaluate_gives_f1(maxsep, model):
    np.save("noisy.npy", noisy := X + np.random.default_rng(0).standard_normal(X.shape))
    found = json.loads(maxsep("evaluate noisy.npy t.parquet:tags --model model.npz --json"))
    expected = {f"{kind}_f1": f1_score(HAS, model.predict(noisy), average=kind) for kind in ("micro", "macro")}
    assert found.pop("report")["accuracy"]["value"] == pytest.approx(expected["micro_f1"])
    assert found == pytest.approx(expected | {"exact_match": model.score(noisy, HAS)})


def test_suspects_suggests_a_list_that_fit_takes_back(maxsep, model):
    row = int(X[:, 0].argmax())
    write_sheet("y.csv", [{"row": i, "label": tags[i == row :]} for i, tags in enumerate(LISTS)])
    maxsep("fit X.npy y.csv --method simplex -o wrong.npz")
    maxsep("suspects X.npy y.csv --model wrong.npz -o suspects.csv")
    sheet = read_sheet("suspects.csv")
    write_sheet(
        "suspects.csv", [line | {"label": line["suggested"]} if line["row"] == str(row) else line for line in sheet]
    )
    maxsep("fit X.npy suspects.csv --method simplex -o mended.npz")
    close(ms.load("mended.npz").predict_proba(X), model.predict_proba(X))


def test_the_graph_gives_the_tags(maxsep, model):
    need("onnx")
    assert "gives each of 3 tags 0 or 1" in maxsep("export model.npz -o model.onnx")
    (served,) = need("onnxruntime").InferenceSession("model.onnx").run(["label"], {"X": X.astype("f4")})
    np.testing.assert_array_equal(served, model.predict(X))


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["[0, 18]", "[19, 35]"], ["[0, 18]", "[19, 35]"]),
        (['["a"]', '["b"]'], ["a", "b"]),
        (["[x]", "y"], ["[x]", "y"]),
    ],
)
@pytest.mark.parametrize("method", ["simplex", "means"])
def test_lists_that_are_classes(maxsep, cells, classes, method):
    write_csv("y.csv", [["label"], *([cell] for cell in cells * 45)])
    maxsep(f"fit X.npy y.csv --method {method} -o model.npz")
    assert (ms.load("model.npz").classes_.tolist(), "warning" in maxsep.said) == (classes, False)


def test_a_cell_that_equals_a_class_of_the_model_is_that_class(maxsep):
    ranges = np.array(["[0, 18]", "[18, 35]", '["a"]'] * 30)
    ms.save(model := ms.SimplexClassifier().fit(X, ranges), "model.npz")
    write_csv("y.csv", [["label"], *ranges[:, None]])
    assert json.loads(maxsep("evaluate X.npy y.csv --model model.npz --json"))["accuracy"] == model.score(X, ranges)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit t.parquet --label tags --unlabelled -o out.npz", "several labels a row, which rules out --unlabelled"),
        ("score X.npy --model model.npz --reject 0.05 -o out.csv", "leave out --reject"),
        ("evaluate X.npy data.npz:all --model model.npz", "is not one of the model's tags"),
        ("export model.npz --familiarity -o model.onnx", "a model of one label a row"),
    ],
)
def test_what_has_no_meaning_with_tags_is_refused(maxsep, model, line, message):
    maxsep(line, fails=message)
