import pytest

from .reading import labels

pytestmark = pytest.mark.usefixtures("any_batch_size")


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [
        ("3\n1\n3\n", "", [3, 1, 3]),
        ("\ufeff3\r\n\r\n1\r\n3", "", [3, 1, 3]),
        ("3,\n1,\n3,\n,\n", "", [3, 1, 3]),
        ("label\n3.0\n1.0\n3\n", "", [3, 1, 3]),
        ("anything\n3\n1\n3\n", "", [3, 1, 3]),
        ("anything\na\nb\na\n", "", ["a", "b", "a"]),
        ("animal\ntiger\nhorse\notter\n", "", ["tiger", "horse", "otter"]),
        ("0\na\nb\na\n", "", ["a", "b", "a"]),
        ("Labels of the run\n\nLabel\na\nb\nc\n", "", ["a", "b", "c"]),
        ("Labels of the run\n\na\nb\nc\n", "", ["a", "b", "c"]),
        ("# made by a script\na\nb\nc\n", "", ["a", "b", "c"]),
        ("mine\na\nb\nc\n", ":Mine", ["a", "b", "c"]),
        ("blue whale\ncafé\n blue whale \n", "", ["blue whale", "café", "blue whale"]),
        ("red fox\ngrey fox\nblue whale\n", "", ["red fox", "grey fox", "blue whale"]),
        ("class 1\nclass 2\nclass 3\n", "", ["class 1", "class 2", "class 3"]),
        ('"dog, wild"\ncat\n"dog, wild"\n', "", ["dog, wild", "cat", "dog, wild"]),
        ("dog, wild\ncat\ncat\n", "", ["dog, wild", "cat", "cat"]),
        ("id;kind\n0;a\n1;b\n2;a\n", ":kind", ["a", "b", "a"]),
        ("file,kind\nx.jpg,a\ny.jpg,b\nz.jpg,a\n", ":kind", ["a", "b", "a"]),
        ("file,label\nx.jpg,a\ny.jpg,b\nz.jpg,a\n", "", ["a", "b", "a"]),
        ("Files,\n,\nfile,kind\nx.jpg,a\ny.jpg,b\nz.jpg,a\n", ":kind", ["a", "b", "a"]),
        ("sep=;\nfile;label\nx.jpg;a\ny.jpg;b\nz.jpg;a\n", "", ["a", "b", "a"]),
        ("x.jpg,no\ny.jpg,yes\nz.jpg,yes\n", ":2", ["no", "yes", "yes"]),
        ("no\nyes\nyes\n\n", "", ["no", "yes", "yes"]),
        ("0E+00\n1.00\n1.2e+01\n", "", [0, 1, 12]),
        ("x.jpg,a\ny.jpg,b\nz.jpg,a\n", ":2", ["a", "b", "a"]),
        ("1 7\n2 7\n3 9\n", ":2", [7, 7, 9]),
        ("id label\n1 7\n2 7\n3 9\n", ":label", [7, 7, 9]),
    ],
)
def test_labels_as_people_save_them(text, key, expected):
    assert labels(text, key=key) == expected


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("ant\nbee\ncat\ndog\neel\n", 5),
        ("ant\nbee\ncat\ndog\n", 4),
        ("ant\nbee\ncat\ndog\ncat\n", 5),
        ("a\nb\na\nb\n", 4),
        ("1\n2\n3\n4\n", 4),
        ("label\na\nb\na\nb\n", 4),
        ("label\na\nb\n", 2),
        ("anything\n1\n2\n", 2),
        ("id,label\n1,a\n2,b\n", 2),
        ("id,label\n1,a\n2,b\n3,c\n4,d\n", 4),
    ],
)
def test_a_wrong_count_is_not_taken_for_a_header(text, count):
    with pytest.raises(ValueError, match=f"y.txt has {count} labels, but the features have 3 rows"):
        labels(text)


@pytest.mark.parametrize("heading", ["target", "species", "mine"])
@pytest.mark.parametrize("gap", ["", '""', " "])
@pytest.mark.parametrize("names", ["abc", "012"])
def test_a_missing_label_does_not_shift_the_rest(heading, gap, names):
    lines = [heading, *names * 3]
    lines[8] = gap
    found = labels("\n".join(lines) + "\n", rows=9)
    assert ["" if label is None else str(label) for label in found] == [*(names * 3)[:7], "", names[2]]


def test_a_blank_line_at_the_end_does_not_make_up_for_a_lost_one():
    with pytest.raises(ValueError, match="has 3 labels, but the features have 4 rows"):
        labels("a\nb\na\n\n", rows=4)


def test_a_first_class_of_one_row_is_pointed_out():
    with pytest.warns(UserWarning, match="'mine': taken for a class of one row"):
        assert labels("mine\na\nb\na\nb\n", rows=5)[0] == "mine"


def test_the_header_option_settles_a_list():
    assert labels("ant\nbee\ncat\ndog\n", header=True) == ["bee", "cat", "dog"]
    assert labels("0\n0\n1\n0\n", header=True) == [0, 1, 0]
    assert labels("label\nlabel2\nlabel3\n", header=False) == ["label", "label2", "label3"]
    with pytest.raises(ValueError, match="has 2 labels"):
        labels("a\nb\na\n", header=True)


@pytest.mark.parametrize("text", ["1 7\n2 7\n3 9\n", "id label\n1 a\n2 a\n3 b\n", "a.jpg cat\nb.jpg cat\nc.jpg dog\n"])
def test_lines_of_id_and_label_are_not_classes(text):
    with pytest.raises(ValueError, match=r"name the column of labels as y\.txt:2"):
        labels(text)
