"""Which columns are features, labels and ids."""

import numpy as np
import pytest

from ..reading import MATRIX, classes, read, write

X = MATRIX.tolist()


def table(header, extra, place=2):
    """MATRIX with one more column at this place."""
    lines = [[*map(str, row[:place]), str(value), *map(str, row[place:])] for row, value in zip(X, extra, strict=True)]
    return write("\n".join([*[header] * bool(header), *map(",".join, lines)]) + "\n")


@pytest.mark.parametrize("labels", ["t.csv:kind", "./t.csv:Kind", "t.csv:3"])
def test_a_label_column_of_the_same_file_is_no_feature(labels):
    rows = read(table("a,b,kind", [7, 7, 9]), labels)
    assert (rows.X, rows.y, rows.names) == (X, [7, 7, 9], ["a", "b"])
    assert rows.report == (
        "t.csv: 3 rows of 2 features in columns a, b; labels from column 'kind'; header on line 1; 0 lines skipped"
    )


@pytest.mark.parametrize("values", [[7, 7, 9], ["setosa", "setosa", "virginica"]])
def test_without_a_header_columns_have_numbers(values):
    rows = read(table("", values), label="3")
    assert (rows.X, rows.y, rows.names) == (X, values, None)
    with pytest.raises(ValueError, match="without a header, so give a number from 1 to 3"):
        read("t.csv", label="label")


@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize(
    "name",
    ["image_id", "Unnamed: 0", "Class ID", "imageId", "ID", "idx", "index", "label", "Target", "true_label", "y"],
)
def test_whole_numbers_under_the_name_of_ids_or_labels_are_no_feature(name, place):
    rows = read(table(",".join([*"ab"[:place], name, *"ab"[place:]]), [52, 17, 33], place))
    assert rows.X == X
    assert f"not used: {name};" in rows.report


@pytest.mark.parametrize("header", ["a,b,solid", "a,b,legs", "a,b,class_0", "x,z,y", "a,b,refractive_index"])
def test_whole_numbers_under_other_names_are_features(header):
    assert np.shape(read(table(header, [4, 2, 8])).X) == (3, 3)


def test_decimals_are_features_whatever_their_name():
    assert np.shape(read(table("a,b,target", [0.5, 1, 2])).X) == (3, 3)


@pytest.mark.parametrize(
    ("header", "ids"),
    [("", range(3)), ("n,a,b\n", [3, 0, 2, 1]), ("", range(90, 9, -9)), ("n,a,b\n", range(900, 0, -9))],
)
def test_whole_numbers_that_may_be_ids_need_the_id_option(header, ids):
    write(header + "".join(f"{i},0.5,1.5\n" for i in ids))
    with pytest.raises(ValueError, match=r"may be ids.* pass --id"):
        read("t.csv")
    assert read("t.csv", id_column="1").ids == list(ids)


def test_a_few_such_numbers_under_a_name_get_a_warning():
    with pytest.warns(UserWarning, match="column 'age' .* may be ids"):
        assert np.shape(read(write("age,b\n" + "".join(f"{i},0.5\n" for i in range(90, 9, -9)))).X) == (9, 2)


def test_text_is_reported_and_a_column_of_misspelt_numbers_is_refused():
    assert "not used: note;" in read(table("a,note,b", ["fine", "2024-05-01", ""], 1)).report
    for values in (["5%", "6%", "7%"], ["$5", "$6", "$7"], ["1.5 kg", "2 kg", "3 kg"]):
        with pytest.raises(ValueError, match=r"line 2 .* is not a number"):
            read(table("a,b,c", values))


def test_columns_are_taken_by_name():
    assert read(write("C,extra,a ,b\n3.5,9.5,1.5,2.5\n"), expected=["a", "b", "c"]).X == [[1.5, 2.5, 3.5]]
    with pytest.raises(ValueError, match="lacks 1 of the model's 3 columns: 'c'"):
        read(write("d,a,b\n3.5,1.5,2.5\n"), expected=["a", "b", "c"])
    with pytest.warns(UserWarning, match="shares no column name"):
        assert read(write("x,z\n1.5,2.5\n"), expected=["a", "b"]).X == [[1.5, 2.5]]
    assert read(write("1.5,2.5\n"), expected=["2", "1"]).X == [[1.5, 2.5]]
    assert read(write('v\n"[1.5, 2.5]"\n'), expected=["a", "b"]).X == [[1.5, 2.5]]


@pytest.mark.parametrize(
    ("header", "names"),
    [("Class ID,a,b", [52, 17, 33]), ("label,a,b", [1, 2, 3]), ("Unnamed: 0,a,b", [2, 0, 1]), ("", ["a", "b", "7"])],
)
def test_the_names_of_classes(header, names):
    assert classes(table(header, names, 0)) == dict(zip(names, X, strict=True))


def test_choosing_among_columns():
    write(",name,a\n0,cat,0.5\n1,dog,1.5\n")
    assert classes("t.csv") == {"cat": [0.5], "dog": [1.5]}
    write("latin,english,a\nfelis,cat,0.5\ncanis,dog,1.5\n")
    assert list(classes("t.csv:english")) == ["cat", "dog"]
    with pytest.raises(ValueError, match="several columns that could name the classes, latin, english"):
        classes("t.csv")
    write('u,v\n"[1, 2]","[3, 4]"\n')
    assert read("t.csv:v").X == [[3, 4]]
    with pytest.raises(ValueError, match=r"2 columns of vectors; name one as t\.csv:NAME, of: u, v"):
        read("t.csv")
