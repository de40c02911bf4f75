"""Exported graphs, run in onnxruntime."""

import json

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from maxsep_gpu import ESZSL, ESZSLCV, KernelESZSL, NearestMean, OneShot, SimplexClassifier, export_onnx, load, save

from ..libraries import need
from ..problems import close, problem

X, y, S = problem()
X = np.float32(X)
MODELS = [
    ESZSL(),
    ESZSL(S, seen_penalty=0.3),
    ESZSLCV(S, feature_ridges=[1], attribute_ridges=[1], cv=2, objective="gzsl"),
    KernelESZSL(None, gamma="auto"),
    KernelESZSL(S, kernel="linear"),
    KernelESZSL(S, kernel="poly", coef0=0.5, seen_penalty=0.2),
    NearestMean(),
    NearestMean("euclidean"),
    SimplexClassifier(),
    SimplexClassifier({7: X[0] + 3}, landmarks=20),
]


@pytest.fixture
def run(tmp_path):
    """Export a model, check the graph, and return its outputs by name."""
    onnx, onnxruntime = need("onnx"), need("onnxruntime")

    def run(model, rows, **options):
        export_onnx(model, path := tmp_path / "model.onnx", **options)
        onnx.checker.check_model(path, full_check=True)
        assert {node.domain for node in onnx.load(path).graph.node} == {""}
        session = onnxruntime.InferenceSession(path)
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(None, {"X": np.float32(rows)}), strict=True))

    return run


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_every_model(run, model):
    rows = np.r_[X, X[:9] * 1.5 + 1]
    outputs = run(model.fit(X, y), rows)
    assert np.array_equal(outputs.pop("label"), model.predict(rows))
    close(outputs.pop("scores"), model.decision_function(rows), 1e-4)
    if hasattr(model, "predict_proba"):
        close(outputs.pop("probabilities"), model.predict_proba(rows), 1e-4)
    assert not outputs


@pytest.mark.parametrize("make", [ESZSL, NearestMean, SimplexClassifier, lambda: KernelESZSL(None)])
def test_a_model_of_every_library(run, lib, make):
    outputs = run(make().fit(lib.array(X, "float64"), y), X)
    close(outputs["scores"], make().fit(X, y).decision_function(X), 1e-4)


@pytest.mark.parametrize(
    "names", [["café", "猫"], [False, True], [-3.0, 2.0], np.int8([1, 5]), np.uint64([2**63 + 1, 2**63 + 2])], ids=str
)
def test_two_classes_with_labels_of_every_type(run, names):
    model = SimplexClassifier().fit(X, np.array(names)[y % 2])
    outputs = run(model, X)
    assert outputs["label"].tolist() == model.predict(X).tolist()
    close(outputs["scores"], model.decision_function(X, classes=model.classes_), 1e-4)


@pytest.mark.parametrize("model", [NearestMean(), NearestMean("euclidean"), SimplexClassifier()], ids=repr)
def test_offsets_zero_rows_and_classes_without_rows(run, model):
    rows = np.r_[X + 10, np.zeros((1, 8))].astype(np.float32)
    scores = run(model.partial_fit(rows[:-1], y + 1, classes=range(7)), rows)["scores"]
    assert np.isneginf(scores[:, 0]).all()
    np.testing.assert_allclose(scores[:, 1:], model.decision_function(rows)[:, 1:], rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("options", [{}, {"landmarks": 30}, {"unlabelled": 5}], ids=str)
def test_familiarity_is_a_fourth_output(run, options):
    model, rows = SimplexClassifier(**options).fit(np.r_[X, X[:9]], np.r_[y, y[:9]]), np.r_[X + 0.3, X[:9] * 3]
    outputs = run(model, rows, familiarity=True)
    assert list(outputs) == ["label", "scores", "probabilities", "familiarity"]
    close(outputs["familiarity"], model.familiarity(rows), 1e-6)


def test_tags(run):
    model = SimplexClassifier().fit(X, np.c_[X[:, :3] > 0, np.zeros(60)])
    outputs = run(model, X + 0.1)
    assert np.array_equal(outputs["label"], model.predict(X + 0.1))
    close(outputs["probabilities"], model.predict_proba(X + 0.1), 1e-4)
    for other, message in ((model, "tags"), (ESZSL().fit(X, y), "only SimplexClassifier")):
        with pytest.raises(ValueError, match=message):
            run(other, X, familiarity=True)


@pytest.mark.parametrize(
    ("model", "rows", "narrow"),
    [
        (SimplexClassifier(), X, True),
        (SimplexClassifier(ridge=1e-9, gamma=1e-4), X, False),
        (SimplexClassifier(), X + np.float32(1e5), False),
        (KernelESZSL(S, gamma="auto"), X, True),
        (KernelESZSL(S, gamma=1e-5, feature_ridge=1e-8), X, False),
        (NearestMean(), X * np.float32(1e30), True),
        (NearestMean("euclidean"), X, True),
        (NearestMean("euclidean"), X + np.float32(1e4) * (y[:, None] == 0), False),
    ],
)
def test_a_graph_is_in_float32_where_that_agrees_with_the_model(run, tmp_path, model, rows, narrow):
    close(run(model.fit(np.float64(rows), y), rows)["scores"], model.decision_function(np.float64(rows)), 1e-4)
    onnx = need("onnx")
    types = {constant.data_type for constant in onnx.load(tmp_path / "model.onnx").graph.initializer}
    assert (onnx.TensorProto.DOUBLE not in types) == narrow


def test_the_file_names_its_classes_and_columns(run, tmp_path):
    frame = need("pandas").DataFrame(X, columns=list("abcdefgh"))
    assert run(ESZSL().fit(frame, np.array([b"no", b"yes"])[y % 2]), X)["label"][0] in ("no", "yes")
    facts = {fact.key: json.loads(fact.value) for fact in need("onnx").load(tmp_path / "model.onnx").metadata_props}
    assert facts == {"classes": ["no", "yes"], "feature_names": list("abcdefgh")}


def test_what_cannot_be_exported_leaves_no_file(run, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="precomputed"):
        run(KernelESZSL(S, kernel="precomputed").fit(X @ X.T, y), X)
    with pytest.raises(TypeError, match="OneShot"):
        run(OneShot(), X)
    with pytest.raises(NotFittedError):
        run(SimplexClassifier(), X)
    monkeypatch.setattr("maxsep_gpu._serving.graph.LARGEST_FILE", 100)
    with pytest.raises(ValueError, match="ONNX file holds at most"):
        run(SimplexClassifier().fit(X, y), X)
    assert not any(tmp_path.iterdir())


def test_the_encoder_is_kept_by_files_and_graphs(tmp_path):
    need("onnx")
    model = SimplexClassifier().fit([[1, 0], [0, 1]], ["east", "north"])
    model.encoder_ = "an/encoder"
    save(model, tmp_path / "model.npz")
    export_onnx(load(tmp_path / "model.npz"), tmp_path / "model.onnx")
    session = need("onnxruntime").InferenceSession(tmp_path / "model.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["encoder"]) == "an/encoder"
