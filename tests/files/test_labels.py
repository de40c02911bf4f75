import pyarrow as pa
import pytest
from pyarrow.parquet import write_table

from maxsep_gpu._files.labels.spelling import find_labels

from .reading import labels, read, write


def in_a_column(*cells):
    return read(write("a;label\n" + "".join(f"0.5;{cell}\n" for cell in cells)), label="label").y


def in_a_list(*cells):
    return labels("".join(f"{cell}\n" for cell in cells), len(cells))


@pytest.mark.usefixtures("any_batch_size")
@pytest.mark.parametrize("labels_of", [in_a_column, in_a_list])
class TestInText:
    def test_numbers_are_numbers_only_if_all_are(self, labels_of):
        assert labels_of(7, 7, "-3", "2.0", 2**59 + 1, 2**59 + 2) == [7, 7, -3, 2, 2**59 + 1, 2**59 + 2]
        assert labels_of(7, 7, 7, 7, 7, "007") == [*"77777", "007"]
        assert labels_of(2**63 - 1, 2**63, 2**70) == [str(2**63 - 1), str(2**63), str(2**70)]

    @pytest.mark.parametrize("gap", ["NaN", "NA", "n/a", "null", "None", "<NA>", "?"])
    def test_a_gap_among_numbers_is_refused(self, labels_of, gap):
        with pytest.raises(ValueError, match=r"line [34] of .* has no label"):
            labels_of(0, 1, gap, 1)

    @pytest.mark.parametrize("value", ["1.37", "inf", "5.76e+17"])
    def test_a_measurement_is_refused(self, labels_of, value):
        with pytest.raises(ValueError, match="not continuous values"):
            labels_of(0, value, 2)

    def test_what_may_be_a_gap_among_names_is_a_class_with_a_warning(self, labels_of):
        with pytest.warns(UserWarning, match="has the label 'NA'"):
            assert labels_of("DE", "NA", "DE") == ["DE", "NA", "DE"]


@pytest.mark.parametrize("values", [["a", None], ["a", ""], ["a", " "], [1, None], [1.0, float("nan")]], ids=str)
def test_a_gap_in_a_typed_column_is_no_label(values):
    write_table(pa.table({"x": [[0.5], [1.5]], "kind": values}), "t.parquet")
    assert read("t.parquet", label="kind").y == [values[0], None]


@pytest.mark.parametrize(
    ("labels", "known", "positions"),
    [
        ([str(2**63 + 2), str(2**63 + 1)], [2**63 + 1, 2**63 + 2], [1, 0]),
        ([3, 4], ["x", "3"], [1, -1]),
        (["3.0", "007", "7"], ["3", "007"], [0, 1, -1]),
        (["cafe\u0301", " CAFÉ"], ["tea", "caf\u00e9"], [1, 1]),
        (["TRUE", "0"], [False, True], [1, 0]),
        (["ab", "AB", "Ab"], ["AB", "ab"], [1, 0, -1]),
    ],
)
def test_labels_are_found_among_the_known_classes(labels, known, positions):
    assert find_labels(labels, known).tolist() == positions
