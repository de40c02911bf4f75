"""Files that take texts, run as a server would run them: with onnxruntime and tokenizers alone."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from maxsep_gpu import ESZSL, SimplexClassifier, export_onnx, save
from maxsep_gpu.text import TextClassifier

from ..libraries import need
from ..text.encoders import ARCHITECTURES, WINDOW, WORDS, reference, save_encoder, sentences

pytestmark = [
    pytest.mark.usefixtures("traced_once"),
    pytest.mark.filterwarnings("ignore:.*(most tokens are unknown|of the variance)"),  # the encoders are tiny
]

TEXTS, TOPICS = sentences(60)
ODD = ["", " ", "🐈 cat", "ขอบคุณ", "cat [SEP] red [PAD] tea"]
# Each length at which a window begins or ends, and a text whose windows take several batches.
OF_EVERY_LENGTH = [" ".join(np.random.default_rng(n).choice(WORDS, n)) for n in [*range(1, 3 * WINDOW), 1000]]
QUERIES = [*sentences(30, seed=1)[0], *ODD, *OF_EVERY_LENGTH]


def serve(path, texts):
    session = need("onnxruntime").InferenceSession(path)
    tokenizer = need("tokenizers").Tokenizer.from_str(session.get_modelmeta().custom_metadata_map["tokenizer"])
    encodings = tokenizer.encode_batch(texts)
    inputs = {"input_ids": [e.ids for e in encodings], "attention_mask": [e.attention_mask for e in encodings]}
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True))


def assert_same_answers(model, path, **options):
    export_onnx(model, path, **options)
    outputs = serve(path, QUERIES)
    np.testing.assert_allclose(outputs["scores"], model.decision_function(QUERIES), atol=1e-4)
    assert outputs["label"].tolist() == model.predict(QUERIES).tolist()
    return outputs


@pytest.fixture(scope="module")
def model(tiny):
    return TextClassifier(encoder=tiny).fit(TEXTS, TOPICS)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def test_texts_of_every_length_and_script_get_the_models_answers(model, path):
    outputs = assert_same_answers(model, path, familiarity=True)
    assert list(outputs) == ["label", "scores", "probabilities", "familiarity"]
    np.testing.assert_allclose(outputs["probabilities"], model.predict_proba(QUERIES), atol=1e-4)
    np.testing.assert_allclose(outputs["familiarity"], model.familiarity(QUERIES), atol=1e-6)


@pytest.mark.parametrize("int8", [False, True])
def test_an_answer_does_not_depend_on_the_batch(model, path, int8):
    export_onnx(model, path, int8=int8)
    together = serve(path, QUERIES)["scores"]
    tolerance = 1e-2 if int8 else 1e-4  # padding moves the last digit of a float, which can flip a rounding to 8 bits
    for i in (0, QUERIES.index(""), len(QUERIES) - 1):
        np.testing.assert_allclose(serve(path, [QUERIES[i]])["scores"][0], together[i], atol=tolerance)


@pytest.mark.parametrize("int8", [False, True])
def test_the_file_has_standard_operators_and_no_local_path(model, path, tiny, int8):
    onnx = need("onnx")
    export_onnx(model, path, int8=int8)
    onnx.checker.check_model(path, full_check=True)
    stored = onnx.load(path)
    assert [(opset.domain, opset.version) for opset in stored.opset_import] == [("", 18)]
    assert [value.name for value in stored.graph.input] == ["input_ids", "attention_mask"]
    for folder in (tiny.parent, os.path.dirname(need("torch").__file__), os.path.dirname(need("maxsep_gpu").__file__)):
        assert os.fsencode(folder) not in path.read_bytes()


def test_windows_are_merged_without_a_scatter(model, path):
    """onnxruntime's threads race in a scatter with repeated indices, too rarely for a test of the answers to see it."""
    export_onnx(model, path)
    assert not [node.op_type for node in need("onnx").load(path).graph.node if "Scatter" in node.op_type]


def test_int8_is_smaller_and_says_how_far_it_moved(model, path):
    exact, size = export_onnx(model, path), path.stat().st_size
    agreement = export_onnx(model, path, int8=True)
    assert exact.probability_change < 1e-4 < agreement.probability_change < 0.05
    assert path.stat().st_size < 0.55 * size
    np.testing.assert_allclose(serve(path, QUERIES)["probabilities"], model.predict_proba(QUERIES), atol=0.05)


def test_rows_stay_in_float32_where_float16_would_move_the_scores(tiny, path):
    onnx, narrow = need("onnx"), []
    for ridge in (0.1, 1e-6):  # labels at random and a tiny ridge give huge coefficients
        model = TextClassifier(encoder=tiny, layers="last", ridge=ridge, gamma=0.01).fit(TEXTS, np.arange(60) // 7)
        export_onnx(model, path, int8=True)
        narrow.append(any(array.data_type == onnx.TensorProto.FLOAT16 for array in onnx.load(path).graph.initializer))
    assert narrow == [True, False]


def test_tags(tiny, path):
    tags = np.array([[word in text.split() for word in ("cat", "red", "tea")] for text in TEXTS], int)
    assert_same_answers(TextClassifier(encoder=tiny).fit(TEXTS, tags), path)


def test_a_compact_model_with_names(tiny, path):
    assert_same_answers(TextClassifier({"drinks": "tea milk"}, encoder=tiny, landmarks=20).fit(TEXTS, TOPICS), path)


def test_a_trained_encoder_is_in_the_file(tiny, path):
    model = TextClassifier(encoder=tiny, layers="last", finetune=True).fit(TEXTS, TOPICS)
    assert np.abs(model.encode(TEXTS) - reference(tiny).encode(TEXTS)).max() > 1e-3
    assert_same_answers(model, path)


def test_the_manuals_lines_need_nothing_of_ours(model, path):
    page = (Path(__file__).parents[2] / "docs" / "shipping.md").read_text("utf-8")
    code = page.split("<!-- without this package -->")[1].split("```python")[1].split("```")[0]
    export_onnx(model, path)
    barred = "import sys; sys.modules.update(maxsep_gpu=None, torch=None, transformers=None, onnx=None)"
    printed = subprocess.check_output([sys.executable, "-c", barred + code], cwd=path.parent, text=True)
    assert printed == f"{model.predict(['My parcel never arrived.', 'I want my money back!']).astype(object)}\n"


def test_a_prompt_that_the_pooling_leaves_out(tmp_path, path):
    folder = save_encoder(tmp_path / "prompted", prompt="query: ", normalize=False)
    assert_same_answers(TextClassifier(encoder=folder, layers="last").fit(TEXTS, TOPICS), path)


@pytest.mark.parametrize("make", [ESZSL, SimplexClassifier])
def test_a_model_that_records_only_its_encoders_name_still_cuts_long_texts(tiny, tmp_path, path, make):
    model = make().fit(reference(tiny).encode(TEXTS), TOPICS)
    model.encoder_ = str(tiny)
    save(model, tmp_path / "model.npz")
    export_onnx(TextClassifier.load(tmp_path / "model.npz", encoder=tiny), path)
    expected = model.decision_function(reference(tiny).encode(QUERIES))
    np.testing.assert_allclose(serve(path, QUERIES)["scores"], expected, atol=1e-4)
    metadata = {fact.key: fact.value for fact in need("onnx").load(path).metadata_props}
    assert json.loads(metadata["encoder"]) == "tiny"


@pytest.mark.slow
@pytest.mark.parametrize("architecture", sorted(ARCHITECTURES.keys() - {"bert"}))
def test_other_architectures(tmp_path, path, architecture):
    pooling = {"gpt2": "lasttoken", "qwen3": "lasttoken", "distilbert": "cls", "albert": "max"}.get(
        architecture, "mean"
    )
    folder = save_encoder(tmp_path / architecture, architecture, pooling=pooling, half=architecture == "mpnet")
    model = TextClassifier(encoder=folder).fit(TEXTS, TOPICS)
    assert_same_answers(model, path)
    assert export_onnx(model, path, int8=True).feature_change < 0.05


def test_a_static_encoder_is_refused(tiny, tmp_path, path):
    library = need("sentence_transformers")
    tokenizer = need("tokenizers").Tokenizer.from_file(str(tiny / "tokenizer.json"))
    static = library.sentence_transformer.modules.StaticEmbedding(tokenizer, embedding_dim=8)
    library.SentenceTransformer(modules=[static]).save(str(tmp_path / "static"), create_model_card=False)
    with pytest.raises(ValueError, match="the encoder static cannot be exported: it is not a transformer"):
        export_onnx(TextClassifier(encoder=tmp_path / "static").fit(TEXTS, TOPICS), path)
    assert not path.exists()


def test_an_encoder_that_cannot_be_traced_is_refused_with_the_cause():
    from maxsep_gpu._serving.tracing import UnexportableError, trace

    class Branching(need("torch").nn.Module):
        def forward(self, x):
            return x if x.sum() > 0 else -x

    with pytest.raises(UnexportableError, match="data-dependent"):
        trace(Branching(), "forward", [need("torch").ones(2, 3)], free_axes=[0])


@pytest.mark.parametrize(
    ("name", "value", "int8", "message"),
    [
        ("classifiers.FAR", 1e-3, False, "probabilities of a trial text are off"),
        ("int8.LEVELS", 0.6, True, "features of a trial text are off by .*; leave out int8"),
        ("encoder.LARGEST_FILE", 100, True, "an ONNX graph holds at most"),
        ("graph.IR_VERSION", 1000, False, "onnxruntime cannot run it"),
    ],
)
def test_a_refused_export_leaves_the_path_as_it_was(model, path, monkeypatch, name, value, int8, message):
    path.write_text("an earlier file")
    monkeypatch.setattr(f"maxsep_gpu._serving.{name}", value)
    with pytest.raises(ValueError, match=f"the encoder tiny cannot be exported: .*{message}"):
        export_onnx(model, path, int8=int8)
    assert {file.name: file.read_text() for file in path.parent.iterdir()} == {"model.onnx": "an earlier file"}


def test_the_trial_has_a_text_of_several_windows(model, path, monkeypatch):
    from maxsep_gpu._serving import encoder

    tokenizer = encoder.serving_tokenizer
    monkeypatch.setattr(
        "maxsep_gpu._serving.text_file.serving_tokenizer", lambda windows, cuts: tokenizer(windows, True)
    )
    with pytest.raises(ValueError, match="features of a trial text are off"):
        export_onnx(model, path)


def test_int8_needs_an_encoder(model, path):
    with pytest.raises(ValueError, match="int8 is for the encoder of a TextClassifier"):
        export_onnx(model.classifier_, path, int8=True)
