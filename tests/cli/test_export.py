import re

import pytest

import maxsep_gpu as ms

from ..libraries import need
from ..serving.conftest import tiny, traced_once  # noqa: F401 (fixtures)
from ..text.encoders import sentences
from .data import X, columns, write_sheet


@pytest.mark.parametrize("method", ["eszsl", "simplex"])
def test_onnxruntime_serves_the_model(maxsep, method):
    need("onnx")
    maxsep(f"fit table.csv --label animal --method {method} -o model.npz")
    assert "8 features" in maxsep("export model.npz -o model.onnx")
    (labels,) = need("onnxruntime").InferenceSession("model.onnx").run(["label"], {"X": X.astype("f4")})
    assert labels.tolist() == ms.load("model.npz").predict(X).tolist()


def test_the_flags_for_texts_need_an_encoder(maxsep):
    maxsep("fit table.csv --label animal -o model.npz")
    maxsep("export model.npz --int8 -o model.onnx", fails="--int8 is for the encoder in the file; pass --text too")
    maxsep("export model.npz --encoder folder -o model.onnx", fails="--encoder is for the encoder in the file")
    maxsep("export model.npz --text -o model.onnx", fails="model.npz records no encoder; leave out --text")


@pytest.fixture
def folder(maxsep, request):
    """A tiny encoder, with a table of its texts."""
    request.getfixturevalue("traced_once")
    texts, topics = sentences(45)
    write_sheet("t.csv", [{"body": text, "topic": topic} for text, topic in zip(texts, topics, strict=True)])
    write_sheet("new.csv", [{"id": f"T{i}", "body": text} for i, text in enumerate([*texts[:3], "", "  "])])
    return request.getfixturevalue("tiny")


@pytest.mark.parametrize(("method", "moved"), [("simplex", "a probability"), ("means", "the features")])
def test_a_file_takes_texts_and_the_export_says_how_far_it_moved(maxsep, folder, method, moved):
    maxsep(f"fit t.csv --text body --label topic --encoder {folder} --method {method} -o model.npz")
    maxsep("export model.npz --text -o model.onnx", fails="pass its path as --encoder")
    for flag, cause in (("", "the export"), ("--int8", "--int8")):
        said = maxsep(f"export model.npz --text {flag} --encoder {folder} -o model.onnx")
        assert re.search(f"takes texts, and chooses among 3 classes\n{cause} moved {moved} by at most", said)
        maxsep("score new.csv --text body --model model.onnx -o out.csv")
        assert columns("out.csv")["label"] == [*columns("t.csv")["topic"][:3], "", ""]
    assert "make them with TextEncoder('tiny', layers='all')" in maxsep("export model.npz -o rows.onnx")


def test_a_refusal_names_the_flag(maxsep, folder, monkeypatch):
    ms.save(ms.TextClassifier(encoder=folder).fit(*sentences(45)), "model.npz")
    monkeypatch.setattr("maxsep_gpu._serving.check.INT8_TOLERANCE", 0)
    maxsep(f"export model.npz --text --int8 --encoder {folder} -o model.onnx", fails="; leave out --int8")


def test_a_trained_model_is_exported_only_with_its_encoder(maxsep, folder):
    ms.save(ms.TextClassifier(encoder=folder, finetune=True).fit(*sentences(45)), "model.npz")
    maxsep("export model.npz -o model.onnx", fails="an encoder that it trained; pass --text")
