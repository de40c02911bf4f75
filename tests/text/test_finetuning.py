"""`TextClassifier(finetune=True)`: which texts train the encoder, and what the model keeps of it."""

import pickle

import numpy as np
import pytest

import maxsep_gpu as ms
from maxsep_gpu.text import TextClassifier, TextEncoder

from ..libraries import need
from .encoders import TOPICS, sentences

TEXTS, Y = sentences(90)
PARTIAL = np.where(np.arange(90) < 60, Y, None)
NEW, TRUTH = sentences(15, seed=1)
RANDOM = np.arange(21)


@pytest.fixture(scope="module")
def trained(tiny):
    """No test may change it."""
    return TextClassifier(list(TOPICS), encoder=tiny, finetune=True).fit(TEXTS, PARTIAL, random_rows=RANDOM)


@pytest.fixture
def taught(monkeypatch, tiny):
    """The texts of each training from now on."""
    from maxsep_gpu.text import _finetuning

    calls, embedder = [], _finetuning._Embedder
    monkeypatch.setattr(
        _finetuning, "_Embedder", lambda encoder, texts: calls.append(texts) or embedder(encoder, texts)
    )
    return calls


def test_the_model_predicts_with_a_trained_copy_of_the_encoder(tiny, trained):
    untrained = TextEncoder(tiny).transform(TEXTS)
    assert np.abs(trained.encode(TEXTS) - untrained).max() > 1e-3
    np.testing.assert_allclose(untrained, TextEncoder(tiny, device="cpu").transform(TEXTS), atol=1e-5)
    assert trained.score(NEW, TRUTH) == 1
    assert trained.report().rows == RANDOM.size
    assert trained.classifier_.was_fitted_to(trained.encode(TEXTS[:60])).all()
    np.testing.assert_allclose(trained.classifier_.signatures["food"], trained.encode(["food"])[0], atol=1e-5)


def test_random_rows_their_copies_and_weightless_rows_do_not_train(tiny, taught):
    texts, y = [*TEXTS[:45], TEXTS[0], TEXTS[1].upper()], [*Y[:45], *Y[:2]]
    weights = np.where(np.arange(47) == 44, 0, 1)
    TextClassifier(encoder=tiny, finetune=True).fit(texts, y, weights, random_rows=RANDOM)
    assert taught == [TEXTS[21:44]]


def test_without_random_rows_a_few_are_kept_out_but_no_class_is(tiny, taught):
    y = [*Y[:54], *"abcdef"]
    TextClassifier(encoder=tiny, finetune=True).fit(TEXTS[:60], y)
    assert len(taught[0]) == 54
    assert set(TEXTS[54:60]) < set(taught[0])


@pytest.mark.parametrize(
    ("rows", "random_rows", "message"),
    [
        (range(24), RANDOM, "that are not random, and needs 8 or more, of at least 2 classes; it has 3 of 24"),
        ([*RANDOM, *range(21, 60, 3)], RANDOM, "of at least 2 classes; it has 13 of 34"),
        (range(9), None, "beside those that calibrate the model"),
    ],
)
def test_too_few_texts_to_train_on_are_refused(tiny, rows, random_rows, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier(encoder=tiny, finetune=True).fit([TEXTS[i] for i in rows], Y[rows], random_rows=random_rows)


def test_every_fit_and_pick_starts_from_the_untrained_encoder(tiny, trained):
    again = pickle.loads(pickle.dumps(trained))
    assert again.pick(TEXTS, 5).tolist() == TextClassifier(encoder=tiny).pick(TEXTS, 5).tolist()
    again.fit(TEXTS, PARTIAL, random_rows=RANDOM)
    np.testing.assert_allclose(again.predict_proba(NEW), trained.predict_proba(NEW), atol=1e-5)
    assert again.set_params(finetune=False).fit(TEXTS, Y).trained_weights_ is None


def test_the_file_holds_the_changed_weights_in_half_precision(tiny, trained, tmp_path):
    ms.save(trained, path := tmp_path / "model.npz")
    with np.load(path) as arrays:
        types = {name: arrays[name].dtype for name in arrays if name.startswith("encoder.")}
    assert set(types.values()) == {np.dtype(np.float16)}
    assert not any("word_embeddings" in name for name in types)
    loaded = ms.load(path).set_params(encoder=tiny)
    assert (type(loaded), loaded.finetune) == (TextClassifier, True)
    for other in (loaded, pickle.loads(pickle.dumps(trained))):
        np.testing.assert_array_equal(other.predict_proba(NEW), trained.predict_proba(NEW))


def test_the_classifier_alone_does_not_pass_for_one_of_the_untrained_encoder(tiny, trained, tmp_path):
    ms.save(trained.classifier_, tmp_path / "part.npz")
    with pytest.raises(ValueError, match="save the whole TextClassifier"):
        TextClassifier.load(tmp_path / "part.npz", encoder=tiny)


def test_the_untrained_encoder_finds_the_suspects_through_edits_and_files(tiny, tmp_path):
    y = Y[:45].copy()
    y[7] = "food"
    models = [TextClassifier(encoder=tiny, finetune=finetune).fit(TEXTS[:45], y) for finetune in (True, False)]
    weights = models[0].trained_weights_
    ms.save(models[0], tmp_path / "model.npz")
    loaded = TextClassifier.load(tmp_path / "model.npz", encoder=tiny)
    with pytest.raises(ValueError, match="pass the X and y of the fit again"):
        loaded.suspects()
    np.testing.assert_allclose(loaded.suspects(TEXTS[:45], y).margins, models[1].suspects().margins, atol=1e-4)

    for model in models:
        model.correct([0], [None]).partial_fit(TEXTS[45:48], Y[45:48]).describe(["animals"]).relabel({"food": "meal"})
    found, expected = (model.suspects() for model in models)
    assert (found.rows[0], found.labels[0]) == (6, "meal")
    np.testing.assert_allclose(found.margins, expected.margins, atol=1e-4)
    assert models[0].trained_weights_ is weights
    assert models[0].classifier_.was_fitted_to(models[0].encode(TEXTS[1:48])).all()


def test_tags_are_trained_too(tiny):
    tags = np.array([[topic == "food", "cat" in text] for text, topic in zip(TEXTS, Y, strict=True)], int)
    model = TextClassifier(encoder=tiny, finetune=True).fit(TEXTS, tags)
    assert model.trained_weights_
    assert model.predict(NEW)[:, 0].tolist() == (TRUTH == "food").tolist()


def test_a_training_step_embeds_a_long_text_as_the_encoder_does(tiny, monkeypatch):
    from maxsep_gpu.text import _finetuning, _opening

    torch, texts, gradients = need("torch"), [" ".join(TEXTS[:6]), TEXTS[0]], []
    for tokens in (2**12, 20):  # the second is too few for the windows of one batch
        monkeypatch.setattr(_finetuning, "TOKENS_WITH_GRADIENTS", tokens)
        embedder = _finetuning._Embedder(_opening.open_encoder(tiny, "cpu"), texts)
        rows = torch.nn.functional.normalize(embedder.embed(np.arange(2)))
        np.testing.assert_allclose(rows.detach(), TextEncoder(tiny, layers="last").transform(texts), atol=1e-5)
        rows[0, 0].backward()
        gradients.append(embedder.network.transformer.encoder.layer[0].output.dense.weight.grad)
    torch.testing.assert_close(*gradients)


def test_an_interrupted_training_leaves_the_model_and_the_encoder_whole(tiny, trained, monkeypatch):
    model, untrained = pickle.loads(pickle.dumps(trained)), TextEncoder(tiny).transform(NEW)

    def interrupt(progress, _):
        if progress.name.startswith("training"):
            raise KeyboardInterrupt

    monkeypatch.setattr("maxsep_gpu._core.progress.Progress.advance", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(TEXTS, Y[::-1])
    np.testing.assert_array_equal(model.predict_proba(NEW), trained.predict_proba(NEW))
    np.testing.assert_array_equal(TextEncoder(tiny).transform(NEW), untrained)


def test_a_training_that_the_gpu_has_no_room_for_starts_again(tiny, trained, monkeypatch):
    from maxsep_gpu.text import _training

    def fail_once(*_, **__):
        monkeypatch.undo()
        raise need("torch").OutOfMemoryError

    monkeypatch.setattr(_training, "train_encoder", fail_once)
    with pytest.warns(UserWarning, match="goes on on the CPU"):
        model = TextClassifier(list(TOPICS), encoder=tiny, finetune=True).fit(TEXTS, PARTIAL, random_rows=RANDOM)
    np.testing.assert_allclose(model.predict_proba(NEW), trained.predict_proba(NEW), atol=1e-4)


def test_a_stream_cannot_start_the_training():
    with pytest.raises(ValueError, match="call fit before partial_fit"):
        TextClassifier(finetune=True).partial_fit(TEXTS, Y)
