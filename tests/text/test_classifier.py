"""`TextClassifier`: it answers as a `SimplexClassifier` on the encoder's rows, and keeps track of that encoder."""

import copy
import inspect
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_info, threadpool_limits

import maxsep_gpu as ms
from maxsep_gpu.text import TextClassifier, TextEncoder

from ..libraries import need
from .encoders import reference, save_encoder, sentences

TEXTS, Y = sentences(60)
NEW, TRUTH = sentences(15, seed=1)
LONG = "the a my is and very " * 4 + "red green blue"


@pytest.fixture
def model(tiny):
    return TextClassifier(encoder=tiny).fit(TEXTS, Y)


def test_it_has_the_arguments_and_methods_of_the_classifier_of_rows():
    theirs, ours = ms.SimplexClassifier().get_params(), TextClassifier().get_params()
    shared = theirs.keys() - {"signatures", "verbose"}
    assert {name: ours[name] for name in shared} == {name: theirs[name] for name in shared}
    for_our_modules = {"build_scorer", "fit_with", "fitted_attributes", "set_markers", "was_fitted_to"}
    for name in {name for name in dir(ms.SimplexClassifier) if not name.startswith("_")} - for_our_modules:
        members = [getattr(kind, name) for kind in (ms.SimplexClassifier, TextClassifier)]
        if inspect.isfunction(members[0]):
            assert list(inspect.signature(members[0]).parameters) == list(inspect.signature(members[1]).parameters)


def test_it_answers_as_the_classifier_of_rows_does(tiny):
    encode, names = TextEncoder(tiny).transform, {"animals": "cat dog", "food": None, "my_query": ""}
    signatures = dict(zip(names, encode(["cat dog", "food", "my query"]), strict=True))
    ours = TextClassifier(names, encoder=tiny, ridge=0.2).fit(TEXTS, Y)
    theirs = ms.SimplexClassifier(signatures, ridge=0.2).fit(encode(TEXTS), Y)
    assert ours.predict(NEW).tolist() == theirs.predict(encode(NEW)).tolist() == TRUTH.tolist()
    assert (ours.score(NEW, TRUTH), ours.ridge_, ours.encoder_) == (1, 0.2, "tiny")
    for method in ("decision_function", "predict_proba", "predict_log_proba", "predict_set", "familiarity"):
        np.testing.assert_allclose(getattr(ours, method)(NEW), getattr(theirs, method)(encode(NEW)), atol=1e-4)
    for method in ("topk", "assess", "explain"):
        np.testing.assert_allclose(
            getattr(ours, method)(NEW, 2)[0], getattr(theirs, method)(encode(NEW), 2)[0], atol=1e-4
        )
    np.testing.assert_array_equal(ours.suspects(TEXTS, Y).rows, theirs.suspects().rows)


def test_names_alone_make_a_model(tiny):
    model = TextClassifier({"pets": "cat dog", "drinks": "tea milk"}, encoder=tiny).fit([], [])
    assert model.predict(["milk tea", "dog cat"]).tolist() == ["drinks", "pets"]


def test_edits(tiny):
    model = TextClassifier(encoder=tiny).partial_fit(TEXTS[:30], Y[:30]).partial_fit(TEXTS[30:], Y[30:])
    model.set_params(ridge=0.8).correct([0], [None]).relabel({"food": "meals"}).describe({"asks": "query : query"})
    y = np.where(Y == "food", "meals", Y)
    fresh = TextClassifier({"asks": "query : query"}, encoder=tiny, ridge=0.8).fit(TEXTS[1:], y[1:])
    np.testing.assert_allclose(model.predict_proba(NEW), fresh.predict_proba(NEW), atol=1e-4)


def test_a_loop_of_picks_and_fits_encodes_each_text_once(tiny, encoded):
    model = TextClassifier(encoder=tiny)
    rows = model.pick(TEXTS, 9)
    model.fit([TEXTS[i] for i in rows], Y[rows])
    more = model.pick(TEXTS, 9, labelled=rows, labels=Y[rows])
    model.fit(TEXTS + TEXTS[:2], [*Y, *Y[:2]]).predict(TEXTS)
    assert cross_val_score(model, TEXTS, Y, cv=3).min() > 0.9
    assert sorted(encoded) == sorted(TEXTS)
    X = TextEncoder(tiny).transform(TEXTS)
    assert more.tolist() == ms.representatives(X, 9, labelled=rows, labels=Y[rows]).tolist()


def test_scored_texts_are_not_kept_and_other_layers_are_encoded_again(model, encoded):
    model.predict(NEW)
    model.predict(NEW)
    assert encoded == NEW + NEW
    assert model.set_params(layers="last").fit(TEXTS, Y).classifier_.n_features_in_ == 32


def test_random_rows_give_a_report(tiny):
    y = np.where(np.arange(60) < 45, Y, None)
    model = TextClassifier(encoder=tiny).fit(TEXTS, y, random_rows=range(21))
    assert (model.report().rows, model.report(NEW, TRUTH).rows) == (21, 15)
    assert model.transduction_.tolist() == Y.tolist()


def test_pipelines_pickles_and_copies(tiny, model):
    pipeline = make_pipeline(FunctionTransformer(np.char.lower), clone(model)).fit(np.char.upper(TEXTS), Y)
    for other in (pipeline, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        np.testing.assert_allclose(other.predict_proba(NEW), model.predict_proba(NEW), atol=1e-5)
    assert TEXTS[0].encode() not in pickle.dumps(model)
    with pytest.raises(NotFittedError):
        clone(model).predict(NEW)


def test_a_file_names_no_folder_and_takes_a_copy_from_anywhere(tiny, tmp_path):
    model = TextClassifier(["animals", "my_query"], encoder=tiny, ridge=0.2).fit(TEXTS, Y)
    ms.save(model, path := tmp_path / "model.npz")
    with np.load(path) as arrays:
        assert str(tiny.parent) not in arrays["header"].item()
    with pytest.raises(ValueError, match="was the folder tiny, which is not here; pass its path as encoder"):
        ms.load(path).predict(NEW)
    loaded = TextClassifier.load(path, encoder=shutil.copytree(tiny, tmp_path / "elsewhere"))
    np.testing.assert_array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))
    np.testing.assert_allclose(clone(loaded).fit(TEXTS, Y).predict_proba(NEW), model.predict_proba(NEW), atol=1e-5)


@pytest.mark.parametrize("change", [{"seed": 1}, {"pooling": "cls"}, {"prompt": "query: "}])
def test_another_encoder_in_the_same_place_is_refused(tmp_path, monkeypatch, change):
    monkeypatch.chdir(tmp_path)
    model = TextClassifier(encoder=save_encoder(Path("models/mine"))).fit(TEXTS, Y)
    ms.save(model, "model.npz")
    assert ms.load("model.npz").predict(NEW).tolist() == TRUTH.tolist()
    shutil.rmtree("models")
    save_encoder(Path("models/mine"), **change)
    for stale in (ms.load("model.npz"), pickle.loads(pickle.dumps(model))):
        with pytest.raises(ValueError, match="does not compute what the recorded encoder, models/mine, did"):
            stale.predict(NEW)


@pytest.mark.parametrize("kind", ["SimplexClassifier", "ESZSL"])
def test_a_model_that_records_only_a_name_gets_the_rows_of_encode(tmp_path, kind):
    """Those rows are not scaled to unit length, and a long text is cut."""
    folder = save_encoder(tmp_path / "unscaled", normalize=False)
    old = getattr(ms, kind)().fit(reference(folder).encode(TEXTS), Y)
    old.encoder_ = str(folder)
    ms.save(old, path := tmp_path / "old.npz")
    ms.save(TextClassifier.load(path), again := tmp_path / "again.npz")
    for model in (TextClassifier.load(path), TextClassifier.load(again, encoder=folder)):
        with pytest.warns(UserWarning, match="1 of 16 texts was cut"):
            scores = model.decision_function([*NEW, LONG])
        np.testing.assert_allclose(scores, old.decision_function(reference(folder).encode([*NEW, LONG])), atol=1e-4)
    with np.load(again) as arrays:
        assert str(tmp_path) not in arrays["header"].item()


def test_a_model_without_an_encoder_is_refused(tmp_path):
    ms.save(ms.NearestMean().fit([[1, 0], [0, 1]], [0, 1]), tmp_path / "rows.npz")
    with pytest.raises(ValueError, match="records no encoder"):
        TextClassifier.load(tmp_path / "rows.npz")


@pytest.mark.parametrize(
    ("arguments", "texts", "message"),
    [
        ({}, [None, *TEXTS[1:]], r"texts\[0\] is None"),
        ({}, "my cat", "one string"),
        ({}, TEXTS[1:], "59 rows but y has 60"),
        ({"names": "animals"}, TEXTS, "names must be a list"),
        ({"names": ["food", "food"]}, TEXTS, "food"),
        ({"names": {"food": np.nan}}, TEXTS, r"names\['food'\] is nan"),
        ({"finetune": "yes"}, TEXTS, "finetune must be True or False"),
        ({"encoder": Path(__file__).parent}, TEXTS, "holds no encoder"),
    ],
)
def test_a_failed_fit_leaves_the_model_as_it_was(model, arguments, texts, message):
    before, original = model.predict_proba(NEW), model.get_params()
    with pytest.raises((TypeError, ValueError), match=message):
        model.set_params(**arguments).fit(texts, Y)
    np.testing.assert_array_equal(model.set_params(**original).predict_proba(NEW), before)


@pytest.mark.slow
def test_the_end_of_a_long_text_counts():
    need("sentence_transformers")
    notice = "This message and its attachments are meant only for the person named above. " * 25
    texts = ["wake me at six", "set an alarm for noon", "will it rain today", "how cold is it outside"]
    model = TextClassifier().fit([notice + text for text in texts], ["alarm", "alarm", "weather", "weather"])
    new = [notice + "an alarm at nine, please", notice + "is it going to snow"]
    assert model.predict(new).tolist() == ["alarm", "weather"]


def test_a_few_texts_are_scored_on_one_thread_and_the_limit_is_lifted_again(model, monkeypatch):
    def threads(*_, **__):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    monkeypatch.setattr(ms.SimplexClassifier, "predict", threads)
    with threadpool_limits(2, "blas"):
        usual = threads()
        assert 1 in model.predict(NEW[:1])
        assert model.predict(TEXTS) == usual
