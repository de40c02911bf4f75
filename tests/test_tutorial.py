"""The script that makes the tutorial's data, and the reference's list. test_docs.py runs the tutorial."""

import importlib
import re

import numpy as np
import pytest

from .libraries import need
from .test_docs import ROOT
from .test_docstrings import NAMES

TRAIN = 'text,category\r\n"My card, the new one,\nis late",Card_arrival\r\nWhy the £1 fee?,fee\r\nNA,age_limit\r\n'
TEST = 'text,category\nHow old must I be?,age_limit\n"What is this ""fee""?",fee\n'


@pytest.fixture
def script(monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        importlib.import_module(f"examples.{name}").main()

    return run


@pytest.fixture
def make(script, tmp_path):
    """Makes the data file from two CSV texts, in a folder that is passed as `address(folder)`."""
    need("sentence_transformers")

    def run(train, test, address=str):
        (tmp_path / "train.csv").write_bytes(train.encode())
        (tmp_path / "test.csv").write_bytes(test.encode())
        script("make_banking77", address(tmp_path), "-o", tmp_path / "made.npz")
        with np.load(tmp_path / "made.npz") as arrays:
            return dict(arrays)

    return run


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")  # those of the model's libraries
class TestMakeBanking77:
    def test_each_text_lies_nearest_to_the_name_of_its_class(self, make):
        made = make(TRAIN, TEST)
        assert made["class_names"].tolist() == ["Card_arrival", "age_limit", "fee"]
        assert (made["train_y"].tolist(), made["test_y"].tolist()) == ([0, 2, 1], [1, 2])
        X = np.concat([made["train_x"][:2], made["test_x"]])
        assert (X @ made["signatures"].T).argmax(axis=1).tolist() == [0, 2, 1, 2]
        np.testing.assert_allclose(np.linalg.norm(X, axis=1), 1, atol=2e-3)

    def test_the_real_names_give_the_real_signatures_and_splits(self, make, banking77):
        text = "text,category\n" + "".join(f"Hello,{name}\n" for name in banking77["class_names"][::-1])
        made = make(text, text, address=lambda folder: f"{folder.as_uri()}/")
        assert {key: made[key].dtype for key in made} == {key: banking77[key].dtype for key in banking77}
        for key in ("class_names", "unseen", "val"):
            np.testing.assert_array_equal(made[key], banking77[key])
        np.testing.assert_allclose(made["signatures"], banking77["signatures"], atol=1e-4)

    def test_a_missing_file_is_named(self, make, tmp_path):
        with pytest.raises(SystemExit, match=r"cannot read train\.csv from .*absent"):
            make(TRAIN, TEST, address=lambda folder: folder / "absent")


def test_the_reference_lists_every_public_name():
    page = (ROOT / "docs/reference.md").read_text("utf-8")
    assert sorted(re.findall(r"(?m)^::: maxsep_gpu\.(.*)", page)) == sorted(set(NAMES))
    assert sorted(re.findall(r"(?m)^- `(.*?)`: ", page)) == sorted(set(NAMES))
