"""How the commands keep track of an encoder: its layers, its copies, its training, and the files of older releases."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from pyarrow.parquet import read_table

import maxsep_gpu as ms
from maxsep_gpu.text import TextClassifier, TextEncoder

from ..libraries import need
from ..text.encoders import TOPICS, WIDTH, reference, save_encoder, sentences
from .data import columns, read_sheet, write_sheet

TEXTS, Y = sentences(45)
RELEASED = Path(__file__).parents[1] / "text/released"  # what release 0ee0e1f made of texts.csv
FIT = "fit texts.csv --text body --label topic"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("encoders") / "tiny")


@pytest.fixture(autouse=True)
def texts(maxsep):
    write_sheet("texts.csv", [{"body": text, "topic": topic} for text, topic in zip(TEXTS, Y, strict=True)])


def scores(name):
    return np.array(columns(name)["score"], float)


def test_a_table_and_a_model_keep_their_layers(maxsep, tiny):
    for layers, width in (("last", WIDTH), ("all", WIDTH + 1152)):
        said = maxsep(f"embed texts.csv --text body --encoder {tiny} --layers {layers} -o {layers}.parquet")
        assert f"{width:,} features" in said
    maxsep("fit last.parquet --label topic -o model.npz")
    maxsep(f"score texts.csv --text body --model model.npz --encoder {tiny} -o out.csv")
    assert columns("out.csv")["label"] == Y.tolist()
    maxsep("score all.parquet --model model.npz -o out.csv", fails="run 'maxsep embed --layers last'")
    maxsep("fit last.parquet --label topic --layers all -o model.npz", fails="leave out --layers all")


def test_no_output_holds_the_path_of_a_folder(maxsep, tiny):
    maxsep(f"embed texts.csv --text body --encoder {tiny} -o pool.parquet")
    maxsep("fit pool.parquet --label topic -o model.npz")
    with np.load("model.npz") as arrays:
        assert str(tiny.parent) not in arrays["header"].item() + str(read_table("pool.parquet").schema.metadata)
    maxsep("score texts.csv --text body --model model.npz -o out.csv", fails="pass its path as --encoder")


def test_only_a_true_copy_stands_in_for_an_encoder(maxsep, tiny):
    shutil.copytree(tiny, "mine")
    maxsep(f"{FIT} --encoder mine -o model.npz")
    maxsep("embed texts.csv --text body --encoder mine -o pool.parquet")
    maxsep("score texts.csv --text body --model model.npz -o first.csv")
    shutil.rmtree("mine")
    save_encoder(Path("mine"), seed=1)
    maxsep(f"score texts.csv --text body --model model.npz --encoder {tiny} -o second.csv")
    assert columns("second.csv") == columns("first.csv")

    maxsep("score texts.csv --text body --model model.npz -o out.csv", fails="does not compute what the recorded")
    maxsep("fit pool.parquet --label topic --encoder mine -o other.npz", fails="does not compute what the recorded")
    maxsep("embed texts.csv --text body --encoder mine -o other.parquet")
    maxsep("score other.parquet --model model.npz -o out.csv", fails="another encoder called mine")


@pytest.mark.parametrize("made_by", ["encode", "TextEncoder"])
def test_the_width_tells_how_rows_without_a_record_were_made(maxsep, made_by):
    folder = save_encoder(Path("unscaled"), normalize=False)
    X = reference(folder).encode(TEXTS) if made_by == "encode" else TextEncoder(folder).transform(TEXTS)
    ms.save(model := ms.SimplexClassifier().fit(X, Y), "model.npz")
    maxsep("score texts.csv --text body --model model.npz --encoder unscaled -o out.csv")
    np.testing.assert_allclose(scores("out.csv"), model.decision_function(X).max(axis=1), atol=1e-3)


def test_unscaled_rows_do_not_meet_scaled_ones(maxsep):
    folder = save_encoder(Path("unscaled").resolve(), normalize=False)
    model = ms.SimplexClassifier().fit(reference(folder).encode(TEXTS), Y)
    model.encoder_ = str(folder)
    ms.save(model, "model.npz")
    maxsep("embed texts.csv --text body --encoder unscaled --layers last -o pool.parquet")
    maxsep("score pool.parquet --model model.npz -o out.csv", fails="scaled to unit length")


def test_an_unknown_script_gets_one_warning(maxsep, tiny):
    write_sheet("thai.csv", [{"id": "a", "body": "พรุ่งนี้ฝนจะตกไหม"}, {"id": "b", "body": "my cat"}])
    maxsep(f"embed thai.csv --text body --encoder {tiny} -o pool.parquet")
    (warning,) = (line for line in maxsep.said.splitlines() if line.startswith("warning"))
    assert "in 1 of 2 texts most tokens are unknown" in warning
    assert "--encoder" in warning


def test_python_and_the_commands_open_each_other_s_models(maxsep, tiny):
    ms.save(model := TextClassifier(encoder=tiny).fit(TEXTS, Y), "python.npz")
    maxsep(f"score texts.csv --text body --model python.npz --encoder {tiny} -o out.csv")
    np.testing.assert_allclose(scores("out.csv"), model.decision_function(TEXTS).max(axis=1), atol=1e-3)
    maxsep(f"{FIT} --encoder {tiny} -o command.npz")
    assert type(ms.load("command.npz")) is ms.SimplexClassifier
    loaded = TextClassifier.load("command.npz", encoder=tiny)
    np.testing.assert_allclose(loaded.decision_function(TEXTS), model.decision_function(TEXTS), atol=1e-3)


def test_a_trained_model_encodes_a_table_s_texts_again(maxsep, tiny):
    shutil.copytree(tiny, "mine")
    Path("names.txt").write_text("\n".join(TOPICS))
    maxsep("embed texts.csv --text body --encoder mine -o pool.parquet")
    maxsep("fit pool.parquet --label topic --names names.txt --finetune -o model.npz")
    expected = TextClassifier(list(TOPICS), encoder="mine", finetune=True).fit(TEXTS, Y).decision_function(TEXTS)
    np.testing.assert_allclose(ms.load("model.npz").decision_function(TEXTS), expected, atol=1e-3)
    maxsep("score pool.parquet --model model.npz -o out.csv")
    np.testing.assert_allclose(scores("out.csv"), expected.max(axis=1), atol=1e-3)
    maxsep("score X.npy --model model.npz -o out.csv", fails="--text")

    maxsep("suspects pool.parquet --label topic --model model.npz -o suspects.csv")
    margins = [float(line["margin"]) for line in read_sheet("suspects.csv")]
    np.testing.assert_allclose(margins, TextClassifier(encoder="mine").fit(TEXTS, Y).suspects().margins, atol=1e-3)


@pytest.mark.slow
def test_released_tables_and_models_go_on_with_the_last_layer(maxsep):
    need("sentence_transformers")
    shutil.copytree(RELEASED, "old")
    maxsep("score old/texts.csv --text body --model old/model.npz -o out.csv")
    assert "1 of 6 texts was cut" in maxsep.said
    np.testing.assert_allclose(scores("out.csv"), scores("old/scores.csv"), atol=1e-4)
    maxsep("score old/texts.csv --text body --model old/model.npz --encoder other/name -o out.csv", fails="is neither")

    Path("names.txt").write_text("lost_card\nrefund\nweather\n")
    maxsep("fit old/pool.parquet --label intent --names names.txt -o model.npz")
    assert TextClassifier.load("model.npz").predict(["will it rain", "money back"]).tolist() == ["weather", "refund"]
    maxsep("embed old/texts.csv --text body -o all.parquet")
    maxsep("score all.parquet --model old/model.npz -o out.csv", fails="run 'maxsep embed --layers last'")
    maxsep("embed old/texts.csv --text body --layers last -o last.parquet")
    maxsep("score last.parquet --model old/model.npz -o out.csv")
    np.testing.assert_allclose(scores("out.csv")[:5], scores("old/scores.csv")[:5], atol=1e-4)
