import json

import numpy as np
import pyarrow as pa
import pytest
from pyarrow.parquet import read_table, write_table

import maxsep_gpu as ms

from ..problems import close
from .data import COLUMNS, NAMES, X, Y, columns, ranked, write_csv


def test_scoring_the_simplex(maxsep):
    maxsep("score X.npy --top 2 -o out.csv")
    maxsep("score X.npy --top 2 -o out.npz")
    (places, labels, scores), (values, indices) = ranked("out.csv"), ms.topk(X, 2)
    assert (places[:3], places[-1]) == ([(0, 1), (0, 2), (1, 1)], (89, 2))
    assert labels == indices.ravel().astype(str).tolist()
    close(scores, values.ravel())
    with np.load("out.npz") as file:
        np.testing.assert_array_equal(file["label"], indices)
        close(file["score"], values)


def test_scoring_chosen_prototypes(maxsep):
    np.save("W.npy", X[:5])
    maxsep("score X.npy --prototypes W.npy --classes 4,1 -o out.csv")
    assert ranked("out.csv")[1] == np.array(["4", "1"])[(X @ X[[4, 1]].T).argmax(axis=1)].tolist()
    maxsep("score X.npy --classes 8 --classes 2 -o out.csv")
    assert ranked("out.csv")[1] == np.array(["8", "2"])[ms.project(X)[:, [8, 2]].argmax(axis=1)].tolist()


def test_no_rows(maxsep):
    np.save("none.npy", X[:0])
    maxsep("score none.npy --top 3 -o out.npz")
    with np.load("out.npz") as file:
        assert file["label"].shape == file["score"].shape == (0, 3)


def test_labels_stay_text_in_a_spreadsheet(maxsep):
    risky = ["=1+1", "+44", "-x", "@sum", "007", "1e5", "3/4", "MARCH1", "TRUE", "'quoted"]
    np.savez("few.npz", x=np.eye(12), y=[*risky, "plain", "2 cats"])
    maxsep("fit few.npz:x few.npz:y -o model.npz")
    maxsep("score few.npz:x --model model.npz -o out.csv")
    assert ranked("out.csv")[1] == [*(f"'{label}" for label in risky), "plain", "2 cats"]


def test_a_model_takes_its_columns_by_name(maxsep):
    maxsep("fit table.csv --label animal --method eszsl -o model.npz")
    expected = ms.ESZSL().fit(X, NAMES[Y]).predict(X).tolist()
    write_table(pa.table({"extra": X[:, 0], **dict(reversed(list(zip(COLUMNS, X.T, strict=True))))}), "t.parquet")
    write_csv("renamed.csv", [[f"x{name}" for name in COLUMNS], *X.tolist()])
    for name, warns in [("t.parquet", False), ("X.npy", False), ("renamed.csv", True)]:
        maxsep(f"score {name} --model model.npz -o out.csv")
        assert (ranked("out.csv")[1], "warning" in maxsep.said) == (expected, warns)
    write_csv("partial.csv", [[*COLUMNS[:-1], "z"], *X.tolist()])
    maxsep("score partial.csv --model model.npz -o out.csv", fails="lacks 1 of the model's 8 columns: 'h'")


def test_prototypes_take_their_columns_by_name_too(maxsep):
    write_csv("p.csv", [["name", *COLUMNS[::-1]], ["first", *X[0, ::-1]], ["second", *X[1, ::-1]]])
    maxsep("score table.csv --prototypes p.csv -o out.csv")
    assert ranked("out.csv")[1] == np.array(["first", "second"])[(X @ X[:2].T).argmax(axis=1)].tolist()
    assert [line.partition(":")[0] for line in maxsep.said.splitlines()] == ["read p.csv", "read table.csv"]


@pytest.mark.parametrize("classes", [None, ["hen", "ant", "eel"]])
def test_ids_probabilities_and_rejection(maxsep, classes):
    maxsep("fit table.csv --label animal --method simplex -o model.npz")
    model, new = ms.load("model.npz"), np.concat([X[:40], X[40:] + 30])
    write_csv("new.csv", [[*COLUMNS, "key"], *([*row, 1000 - i] for i, row in enumerate(new.tolist()))])
    chosen = f"--classes {','.join(classes)}" if classes else ""
    maxsep(f"score new.csv --model model.npz --id key --probabilities --reject 0.05 --top 2 {chosen} -o out.parquet")
    out, familiarity = read_table("out.parquet").to_pydict(), model.familiarity(new)
    assert list(out) == ["row", "rank", "label", "score", "id", "probability", "familiarity"]
    assert out["id"] == np.repeat(1000 - np.arange(90), 2).tolist()
    assert (familiarity < 0.05).tolist() == [False] * 40 + [True] * 50
    assert out["label"] == [*model.topk(new[:40], 2, classes=classes).labels.ravel(), *[None] * 100]
    close(out["familiarity"][::2], familiarity)
    close(out["probability"], -np.sort(-model.predict_proba(new, classes=classes))[:, :2].ravel())

    maxsep("score new.csv --model model.npz --probabilities -o out.csv")
    assert list(columns("out.csv")) == ["row", "rank", "label", "score", "probability"]


def test_a_level_out_of_reach_is_refused(maxsep):
    ms.save(ms.SimplexClassifier().fit(X[:10], np.arange(10) % 2), "model.npz")
    maxsep("score X.npy --model model.npz --reject 0.05 -o out.csv", fails="model.npz can give is 0.0909")
    maxsep("score X.npy --model model.npz --reject 0.1 -o out.csv")


@pytest.mark.parametrize(
    "labels",
    [np.array([2**59 + 1, 2**59 + 2], "u8"), np.array([2**63 + 1, 2**63 + 2], "u8"), np.array(["é".encode(), b"e"])],
)
def test_a_model_s_labels_go_through_csv_exactly(maxsep, labels):
    ms.save(ms.ESZSL().fit(np.eye(2), labels), "model.npz")
    texts = [label.decode() if isinstance(label, bytes) else str(label) for label in labels.tolist()]
    write_csv("t.csv", [[1.0, 0.0, texts[0]], [0.0, 1.0, texts[1]]])
    maxsep("score t.csv --id 3 --model model.npz -o out.csv")
    guarded = [f"'{text}" if text.isdigit() else text for text in texts]  # a spreadsheet keeps only 15 digits
    assert columns("out.csv")["label"] == columns("out.csv")["id"] == guarded
    assert json.loads(maxsep("evaluate t.csv --label 3 --model model.npz --json"))["accuracy"] == 1
