"""A model with a trained encoder, and one ONNX file that takes texts, with a tiny encoder."""

import json
from pathlib import Path

import numpy as np
import pytest

import maxsep_gpu as ms

from ..libraries import need
from .data import columns, write_sheet

pytestmark = pytest.mark.slow


@pytest.fixture
def texts(maxsep):
    need("sentence_transformers")
    from ..text.encoders import save_encoder, sentences

    save_encoder(Path("tiny"))
    texts, labels = sentences(60)
    write_sheet("t.csv", [{"id": f"T{i}", "body": text} for i, text in enumerate([*texts, ""])])
    write_sheet("y.csv", [{"row": i, "label": labels[i], "drawn": "random" if i < 15 else "picked"} for i in range(45)])
    maxsep("embed t.csv --text body --encoder tiny -o pool.parquet")
    return texts


def test_commands_encode_the_recorded_texts_again_for_a_trained_model(maxsep, texts):
    Path("names.txt").write_text(columns("y.csv")["label"][0])
    said = maxsep("fit pool.parquet y.csv --unlabelled --names names.txt --finetune -o model.npz")
    assert "measured on 15 random rows" in said
    model = ms.load("model.npz")
    assert isinstance(model, ms.TextClassifier)
    for source in ("pool.parquet", "t.csv --text body"):
        maxsep(f"score {source} --model model.npz --probabilities -o out.csv")
        assert columns("out.csv")["label"] == [*model.predict(texts), ""]
        found = np.array(columns("out.csv")["probability"][:60], float)
        np.testing.assert_allclose(found, model.predict_proba(texts).max(axis=1), atol=1e-4)
    assert json.loads(maxsep("evaluate pool.parquet y.csv --model model.npz --json"))["report"]["rows"] == 45
    assert "was fitted to at least 45 of these 45 rows" in maxsep.said
    assert "45 labelled rows" in maxsep("suspects pool.parquet y.csv --model model.npz -o suspects.csv")
    maxsep("suspects pool.parquet --model model.npz -o other.csv", fails="has a trained encoder; pass the labels")
    maxsep("score X.npy --model model.npz -o out.csv", fails="a trained encoder needs texts")
    maxsep("score table.csv --model model.npz -o out.csv", fails="records no column of them")


def test_an_onnx_file_gives_the_results_of_its_model(maxsep, texts):
    need("onnx"), need("onnxruntime")
    maxsep("fit pool.parquet y.csv -o model.npz")
    maxsep("export model.npz --text --familiarity -o model.onnx")
    two = ",".join(columns("y.csv")["label"][:2])
    for options in ("", "--id id --top 2 --min-probability 0.5 --reject 0.1", f"--classes {two} --probabilities"):
        for ending in ("npz", "onnx"):
            maxsep(f"score t.csv --text body --model model.{ending} {options} -o {ending}.csv")
        served, expected = columns("onnx.csv"), columns("npz.csv")
        assert list(served) == list(expected)
        for name in {"score", "probability", "familiarity"} & set(served):
            figures = [[float(cell or "nan") for cell in table.pop(name)] for table in (served, expected)]
            np.testing.assert_allclose(*figures, atol=0.03 if name == "familiarity" else 1e-3)
        assert served == expected
    maxsep("score pool.parquet --model model.onnx -o out.csv", fails="takes texts; pass a table with --text")
    maxsep("score t.csv --text body --model model.onnx --reject 0.001 -o out.csv", fails="would reject nothing")
