"""`TextEncoder`: its features against a slow reference, its input, and the encoders that it takes."""

import hashlib
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from maxsep_gpu._core.encoders import MAX_CHARACTERS
from maxsep_gpu.text import TextEncoder
from maxsep_gpu.text._constants import CENTRE_TEXTS, PROBE, signs
from maxsep_gpu.text._opening import open_encoder

from ..libraries import need
from .encoders import ARCHITECTURES, VOCABULARY, WIDTH, WINDOW, reference, save_encoder, sentences, tokenizer

TEXTS = sentences(12)[0]
LONG = " ".join(TEXTS)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def slow_parts(model, text, head=()):
    """A BERT's mean token, and its folded peaks. Each window runs alone, and the neurons are read where they arise."""
    torch, bert, neurons, tokens, peaks = need("torch"), model[0].auto_model, [], [], []
    hooks = [
        block.intermediate.register_forward_hook(lambda *call: neurons.append(call[2])) for block in bert.encoder.layer
    ]
    ids = model.tokenizer(text, add_special_tokens=False)["input_ids"]
    head, step = [VOCABULARY[token] for token in ("[CLS]", *head)], WINDOW - 2 - len(head)
    for start in range(0, max(len(ids), 1), step):
        neurons.clear()
        with torch.no_grad():
            window = torch.tensor([[*head, *ids[start : start + step], VOCABULARY["[SEP]"]]])
            tokens.append(bert(window).last_hidden_state[0].numpy())
        peaks.append(torch.cat(neurons, 2)[0].numpy().max(axis=0))
    for hook in hooks:
        hook.remove()
    peak = np.max(peaks, axis=0)
    return np.concat(tokens).mean(axis=0), np.bincount(np.arange(peak.size) % 1152, peak * signs(peak.size))


@pytest.mark.parametrize("text", [TEXTS[0], "", LONG, "cat " * (WINDOW - 2), "cat " * (WINDOW - 2) + "soup"])
def test_the_features_follow_their_definition(tiny, text):
    model = reference(tiny)
    centre = np.mean([slow_parts(model, probe)[1] for probe in CENTRE_TEXTS], axis=0)
    usual, inner = slow_parts(model, text)
    (row,) = TextEncoder(tiny).transform([text])
    assert row.dtype == np.float32
    np.testing.assert_allclose(row, np.r_[unit(usual) * 0.7**0.5, unit(inner - centre) * 0.3**0.5], atol=1e-5)
    np.testing.assert_allclose(TextEncoder(tiny, layers="last").transform([text])[0], unit(usual), atol=1e-5)


def test_every_window_starts_with_the_prompt(tmp_path):
    folder = save_encoder(tmp_path / "prompted", prompt="query: ")
    model = reference(folder)
    centre = np.mean([slow_parts(model, probe, ["query", ":"])[1] for probe in CENTRE_TEXTS], axis=0)
    expected = unit(slow_parts(model, LONG, ["query", ":"])[1] - centre) * 0.3**0.5
    np.testing.assert_allclose(TextEncoder(folder).transform([LONG])[0, WIDTH:], expected, atol=1e-5)


def test_the_stored_format_never_changes():
    """Tables and models hold features that were made with these."""
    assert signs(12).tolist() == [1, -1, 1, -1, 1, 1, 1, 1, -1, 1, 1, 1]
    assert hashlib.sha256("\n".join([PROBE, *CENTRE_TEXTS]).encode()).hexdigest()[:16] == "7004ba5fd0a2ac12"


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_row_is_the_usual_embedding_and_the_neurons_whatever_its_batch(tmp_path, architecture):
    folder = save_encoder(tmp_path / architecture, architecture)
    assert open_encoder(folder).network.neurons == 2 * 640
    together = TextEncoder(folder).transform([*TEXTS, LONG, ""])
    alone = np.concat([TextEncoder(folder).transform([text]) for text in [*TEXTS, LONG, ""]])
    np.testing.assert_allclose(together, alone, atol=1e-5)
    np.testing.assert_allclose(together[:-2, :WIDTH], reference(folder).encode(TEXTS) * 0.7**0.5, atol=1e-5)


@pytest.mark.parametrize(
    "options", [{"pooling": "cls", "normalize": False}, {"pooling": "lasttoken"}, {"prompt": "query: "}]
)
def test_the_saved_pooling_and_prompt_apply(tmp_path, options):
    folder = save_encoder(tmp_path / "saved", **options)
    expected = unit(reference(folder).encode(TEXTS))
    np.testing.assert_allclose(TextEncoder(folder, layers="last").transform(TEXTS), expected, atol=1e-5)


def test_rows_keep_their_order_across_chunks_and_batches(tiny, monkeypatch):
    texts = [*TEXTS, LONG, *TEXTS[:3]]
    expected = TextEncoder(tiny).transform(texts)
    monkeypatch.setattr("maxsep_gpu.text._encoding.TEXTS_AT_ONCE", 5)
    monkeypatch.setattr("maxsep_gpu.text._encoding.TOKENS_AT_ONCE", {"cpu": 20, "gpu": 20})
    np.testing.assert_allclose(TextEncoder(tiny).transform(texts), expected, atol=1e-5)


def test_an_encoder_without_blocks_gives_the_usual_embedding(tmp_path):
    library = need("sentence_transformers")
    static = library.sentence_transformer.modules.StaticEmbedding(tokenizer(), embedding_dim=8)
    library.SentenceTransformer(modules=[static], device="cpu").save(str(tmp_path), create_model_card=False)
    rows = TextEncoder(tmp_path).transform([*TEXTS, LONG])
    np.testing.assert_allclose(rows, unit(reference(tmp_path).encode([*TEXTS, LONG])), atol=1e-6)
    assert open_encoder(tmp_path).record("all").layers == "last"


def test_an_encoder_that_needs_more_than_token_ids_is_run_by_its_own_code(tmp_path):
    folder = save_encoder(tmp_path / "typed", "gpt2")
    tokenizer(["input_ids", "token_type_ids", "attention_mask"]).save_pretrained(folder)
    with pytest.warns(UserWarning, match="1 of 13 texts was cut at the encoder's length of 16 tokens"):
        rows = TextEncoder(folder).transform([*TEXTS, LONG])
    np.testing.assert_allclose(rows, reference(folder).encode([*TEXTS, LONG]), atol=1e-5)


def test_half_precision_runs_in_float32_on_a_cpu(tmp_path):
    folder, torch = save_encoder(tmp_path / "half", half=True), need("torch")
    assert reference(folder).dtype == torch.float16
    assert open_encoder(folder, "cpu").model.dtype == torch.float32


@pytest.mark.parametrize(
    ("name", "is_needed"),
    [
        ("embeddings.word_embeddings.weight", True),
        ("encoder.layer.1.output.LayerNorm.bias", True),
        ("pooler.dense.weight", False),
    ],
)
def test_missing_weights_are_refused_if_the_embedding_needs_them(tiny, tmp_path, name, is_needed):
    files, folder = need("safetensors.numpy"), shutil.copytree(tiny, tmp_path / "lacking")
    weights = files.load_file(tiny / "model.safetensors")
    del weights[name]
    files.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    if is_needed:
        with pytest.raises(ValueError, match=f"lacks the weights {name}"):
            TextEncoder(folder).transform(TEXTS)
    else:
        np.testing.assert_allclose(TextEncoder(folder).transform(TEXTS), TextEncoder(tiny).transform(TEXTS), atol=1e-6)


def test_texts_of_mostly_unknown_tokens_get_a_warning(tiny):
    TextEncoder(tiny).transform(["cat dog ☃", ""])
    with pytest.warns(UserWarning, match=r"in 1 of 2 texts most tokens are unknown .*--encoder.*multilingual"):
        TextEncoder(tiny).transform(["cat dog", "พรุ่งนี้ฝนจะตกไหม"])


@pytest.mark.parametrize("device", ["auto", "cpu"])
def test_a_device_without_memory(tiny, tmp_path, monkeypatch, device):
    """With "auto" the work goes on on the CPU. A device that was asked for by name is not left."""
    torch, folder = need("torch"), shutil.copytree(tiny, tmp_path / "own")
    expected, network = TextEncoder(tiny).transform(TEXTS), open_encoder(folder, device).network

    def fail_once(*_):
        hook.remove()
        raise torch.OutOfMemoryError

    hook = network.transformer.encoder.layer[1].register_forward_hook(fail_once)
    if device == "auto":
        with pytest.warns(UserWarning, match="goes on on the CPU"):
            np.testing.assert_allclose(TextEncoder(folder).transform(TEXTS), expected, atol=1e-5)
    else:
        with pytest.raises(MemoryError, match="no room for the encoder"):
            TextEncoder(folder, device=device).transform(TEXTS)


def test_an_encoder_that_does_not_fit_on_the_gpu_stays_on_the_cpu(tiny, tmp_path, monkeypatch):
    torch, folder = need("torch"), shutil.copytree(tiny, tmp_path / "own")
    expected, move = TextEncoder(tiny).transform(TEXTS), torch.nn.Module.to

    def move_unless_to_gpu(module, *targets, **options):
        if torch.device("cuda") in targets:
            raise torch.OutOfMemoryError
        return move(module, *targets, **options)

    monkeypatch.setattr("maxsep_gpu.text._encoding._resolved", lambda _: torch.device("cuda"))
    monkeypatch.setattr(torch.nn.Module, "to", move_unless_to_gpu)
    with pytest.warns(UserWarning, match="goes on on the CPU"):
        np.testing.assert_allclose(TextEncoder(folder).transform(TEXTS), expected, atol=1e-5)


def test_progress_shows_when_asked_for_or_when_the_work_is_long(tiny, monkeypatch, capsys):
    monkeypatch.setattr("maxsep_gpu.text._encoding.TEXTS_AT_ONCE", 6)

    def said(**options):
        capsys.readouterr()
        TextEncoder(tiny, **options).transform(TEXTS)
        return capsys.readouterr().err

    monkeypatch.setattr("maxsep_gpu._core.progress.LONG_SECONDS", np.inf)
    assert not said()
    assert "encoding 12 texts: 50%" in said(verbose=True)
    monkeypatch.setattr("maxsep_gpu._core.progress.LONG_SECONDS", 0)
    assert "encoding 12 texts: 50%" in said()
    assert not said(verbose=False)


def test_the_forms_that_texts_come_in(tiny):
    pd, encoder = need("pandas"), TextEncoder(tiny)
    series, expected = pd.Series(TEXTS, index=range(12, 0, -1)), encoder.transform(TEXTS)
    for texts in (tuple(TEXTS), iter(TEXTS), np.array(TEXTS), series, series.astype("category"), series.to_frame()):
        np.testing.assert_array_equal(encoder.transform(texts), expected)
    assert encoder.transform([]).shape == (0, WIDTH + 1152)
    assert encoder.set_output(transform="pandas").transform(series).index.equals(series.index)


def test_it_works_in_a_pipeline_and_its_pickle(tiny):
    (texts, y), (new, truth) = sentences(60), sentences(15, seed=1)
    pipeline = make_pipeline(TextEncoder(tiny), LogisticRegression(C=100)).fit(texts, y)
    assert pickle.loads(pickle.dumps(pipeline)).score(new, truth) > 0.9


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("my cat", "got one string; put it in a list"),
        (None, "list of strings, got NoneType"),
        ({"a", "b"}, "list of strings, got set"),
        (["cat", None], r"texts\[1\] is None, not a string"),
        (np.array(["cat", "dog", np.nan], object), r"texts\[2\] is nan"),
        ([b"cat"], r"texts\[0\] is b'cat'"),
        (np.array([["a", "b"]]), "one column of strings"),
        (["a" * (MAX_CHARACTERS + 1)], "the limit is 1,000,000"),
        (["caf\udce9"], "lone surrogate"),
    ],
)
def test_bad_texts_are_refused_before_an_encoder_is_loaded(texts, message):
    with pytest.raises((TypeError, ValueError), match=message):
        TextEncoder("never/loaded").transform(texts)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": "first"}, "layers must be"),
        ({"name": None}, "name of a model"),
        ({"device": "gpu"}, "device must be"),
    ],
)
def test_bad_arguments(tiny, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        TextEncoder(**{"name": tiny} | options).transform(TEXTS)


def test_a_folder_without_an_encoder(tiny, tmp_path):
    with pytest.raises(ValueError, match="holds no encoder that loads"):
        TextEncoder(tmp_path).transform(TEXTS)


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ImportError, match=r"pip install 'maxsep-gpu\[text\]'"):
        TextEncoder().transform(TEXTS)


@pytest.mark.slow
def test_the_classes_import_no_torch():
    code = "import sys; from maxsep_gpu.text import TextClassifier, TextEncoder; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.slow
def test_the_default_encoder_gives_the_features_that_stored_models_hold():
    need("sentence_transformers")
    (row,) = TextEncoder().transform(["Where is my parcel?"])
    np.testing.assert_allclose(row[::256], [0.028402, -0.044778, -0.007618, 0.017977, -0.016205, -0.009798], atol=2e-5)
