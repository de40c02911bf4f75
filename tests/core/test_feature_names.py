import pytest

from maxsep_gpu._core.feature_names import match_columns


def test_positions_of_the_fitted_columns():
    assert match_columns(["a", "b"], ["id", "b", "a"]).tolist() == [2, 1]
    assert match_columns(["a", "a"], ["a", "a"]) is match_columns(None, ["a"]) is match_columns(["a"], None) is None


@pytest.mark.parametrize(
    ("fitted", "names", "message"),
    [
        ("ab", "ac", "t.csv lacks 1 of the model's 2 columns: 'b'"),
        ("ab", "xyz", "lacks 2"),
        ("ab", "aba", "more than one column is named 'a'"),
        ("aab", "bax", "more than one column is named 'a'"),
    ],
)
def test_what_cannot_be_matched(fitted, names, message):
    with pytest.raises(ValueError, match=message):
        match_columns(list(fitted), list(names), "t.csv")
