"""`ServedModel`, which `maxsep score` uses for an ONNX file."""

import numpy as np
import pytest

from maxsep_gpu import export_onnx
from maxsep_gpu.text import TextClassifier

from ..libraries import need
from ..text.encoders import sentences

TEXTS, TOPICS = sentences(60)
QUERIES = [*sentences(20, seed=1)[0], "cat red tea " * 40]


@pytest.fixture
def served(tmp_path, traced_once):
    from maxsep_gpu._serving.served import ServedModel

    def served(model=None, **options):
        if model is not None:
            export_onnx(model, tmp_path / "model.onnx", **options)
        return ServedModel(tmp_path / "model.onnx")

    return served


def test_answers_keep_the_order_of_the_texts(served, tiny, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._serving.served.TEXTS_AT_ONCE", 4)
    model = TextClassifier(encoder=tiny).fit(TEXTS, TOPICS)
    file = served(model, familiarity=True)
    assert (file.labels.tolist(), file.has_tags) == (model.classes_.tolist(), False)
    assert file.least_familiarity == model.classifier_.least_familiarity_
    for columns in (None, np.array([2, 0])):
        answers, classes = file.answer(QUERIES, columns), None if columns is None else model.classes_[columns]
        np.testing.assert_allclose(answers.scores, model.decision_function(QUERIES, classes=classes), atol=1e-4)
        np.testing.assert_allclose(answers.probabilities, model.predict_proba(QUERIES, classes=classes), atol=1e-4)
        np.testing.assert_allclose(answers.familiarity, model.familiarity(QUERIES), atol=1e-6)
    assert file.answer([]).scores.shape == (0, 3)


def test_chosen_tags_keep_their_probabilities(served, tiny):
    model = TextClassifier(encoder=tiny).fit(TEXTS, np.array([["cat" in text, "red" in text] for text in TEXTS], int))
    file = served(model)
    answers = file.answer(QUERIES, np.array([1]))
    assert (file.has_tags, file.least_familiarity, answers.familiarity) == (True, None, None)
    np.testing.assert_allclose(answers.probabilities, model.predict_proba(QUERIES)[:, 1:], atol=1e-4)


def test_unknown_scripts_are_warned_of_and_oversize_texts_refused(served, tiny):
    file = served(TextClassifier(encoder=tiny).fit(TEXTS, TOPICS))
    file.answer(QUERIES)
    assert file.warnings() == []
    file.answer(["ขอบคุณ", "cat and dog " * 9])
    (warning,) = file.warnings()
    assert warning.startswith("in 1 of 23 texts most tokens are unknown")
    with pytest.raises(ValueError, match="the limit is 1,000,000"):
        file.answer(["cat " * 300_000])


def test_other_files_are_refused(served, tiny, tmp_path):
    model, path = TextClassifier(encoder=tiny).fit(TEXTS, TOPICS), tmp_path / "model.onnx"
    with pytest.raises(ValueError, match="takes embeddings, not texts"):
        served(model.classifier_)
    foreign = need("onnx").load(path)
    foreign.producer_name = "another"
    need("onnx").save(foreign, path)
    with pytest.raises(ValueError, match="was not written by 'maxsep export'"):
        served()
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(ValueError, match="cannot be read as an ONNX file"):
        served()
