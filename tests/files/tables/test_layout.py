"""Separators, titles and headers, as people and spreadsheets save them."""

import pytest

from ..reading import CLASSES, MATRIX, TABLE, classes, read, write

pytestmark = pytest.mark.usefixtures("any_batch_size")
BARE = TABLE.partition("\n")[2]
NUMBERS = "0.5,-1.25\n2.0,0.0\n1.5,3.0\n"


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        BARE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace("\n", "\r\r\n"),
        TABLE.rstrip(),
        TABLE.replace(",", ";"),
        TABLE.replace(",", "|"),
        TABLE.replace(",", ";").replace(".", ","),
        "sep=;\n" + TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        TABLE.replace("blue whale", '"blue whale"').replace(",", "   "),
        TABLE.replace("blue whale", '"blue whale"').replace(",", ", "),
        "".join(",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in TABLE.splitlines()),
        TABLE.replace(",", ", ").replace("\n", ",\n\n,,\n"),
        ",,,\n" + "".join(f",{line}\n" for line in TABLE.splitlines()),
        "Attributes of the animals\n\n" + TABLE,
        "Attributes, second draft, by us\n\n" + TABLE,
        "Animals,,\nExported,2024-05-01,\n,,\n" + TABLE,
        "Attributes of the animals\n" + BARE,
        "Animals,,\n,,\n" + BARE,
        ",looks,\n" + TABLE,
        "animal,looks,body\n" + TABLE,
        "# " + TABLE,
        TABLE.replace("class,", ","),
        TABLE.replace("class,", ""),
        TABLE.replace("class,", "animal,"),
        TABLE.replace("stripes,size", "0,1"),
        TABLE.replace("stripes,size", "2023,2024"),
    ],
)
def test_a_table_as_people_save_it(text):
    assert classes(write(text)) == CLASSES


@pytest.mark.parametrize(
    "text",
    [
        NUMBERS,
        "a,b\n" + NUMBERS,
        "Embeddings\n" + NUMBERS,
        "Embeddings,\n" + NUMBERS,
        "Run 3 of 12\n\n" + NUMBERS.replace(",", " "),
        "# a b\n" + NUMBERS.replace(",", " "),
        '"a" "b"\n"1" 0.5 -1.25\n"2" 2 0\n"3" 1.5 3\n',
        ",0,1\n0,0.5,-1.25\n1,2.0,0.0\n2,1.5,3.0\n",
        "0,1,label\n0.5,-1.25,7\n2.0,0.0,7\n1.5,3.0,9\n",
        "0,1,animal\n0.5,-1.25,7\n2.0,0.0,7\n1.5,3.0,9\n".replace("animal", "target"),
        '"0,5","-1,25"\n2,0\n"1,5",3\n',
    ],
)
def test_numbers_as_programs_save_them(text):
    assert MATRIX.tolist() == read(write(text)).X


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "t.csv has no rows|holds no numbers"),
        ("#DIV/0!,#DIV/0!\n" + NUMBERS, "line 1 .* '#DIV/0!' is not a number"),
        ("a,b\n#REF!,#N/A\n" + NUMBERS, "line 2 .* '#REF!' is not a number"),
        ("NA,NA\n" + NUMBERS, "line 1 .* 'NA' is not a number"),
        ("oops,oops\n" + NUMBERS, "line 1 .* 'oops' is not a number"),
        ("0.5,oops\n" + NUMBERS, "line 1 .* 'oops' is not a number"),
        ("0.5\n" + NUMBERS, "line 1 .* has 1 cell"),
        (",\n" + NUMBERS, "line 1 .* has no values"),
        ("a,b\n,\n" + NUMBERS, "line 2 .* has no values"),
        ("a,b\ncm,kg\n" + NUMBERS, "line 2 .* 'cm' is not a number"),
        ("emu,yes,no\n" + BARE, "line 1 .* 'yes' is not a number"),
        ("emu,TRUE,FALSE\n" + BARE, "line 1 .* 'TRUE' is not a number"),
        ("emu,,\n" + BARE, "line 1 .* a value is missing"),
        ("class,a,b\nemu,yes,no\n" + BARE, "line 2 .* 'yes' is not a number"),
        ("class,a,b\nemu,high,low\n" + BARE, "line 2 .* 'high' is not a number"),
        ("a;1,234;5\nb;2,500;6\n", "'1,234' is not a number"),
        ("a;0,5;5\nb;1.234;6\n", "'0,5' is not a number"),
    ],
)
def test_a_line_that_may_be_a_row_never_vanishes(text, message):
    with pytest.raises(ValueError, match=message):
        read(write(text))


@pytest.mark.parametrize("first", ["0,1", "0,2,3", "0,1,2", "1,2,3", "2,0,1", "5,7", "0"])
def test_whole_numbers_above_decimals_need_the_header_option(first):
    numbers = [float(cell) for cell in first.split(",")]
    name = write(first + "\n" + (",".join(["0.5"] * len(numbers)) + "\n") * 3)
    with pytest.raises(ValueError, match=r"line 1 .* may be column numbers or values; pass --header or --no-header"):
        read(name)
    assert (read(name, header=True).names, len(read(name, header=True).X)) == (first.split(","), 3)
    assert read(name, header=False).X[0] == numbers


@pytest.mark.parametrize("text", ["1,0\n0.6,0.8\n", "0,1\n1,0\n", "1,1\n0.5,0.5\n", "3,5\n1.5,2\n2,0.5\n"])
def test_whole_numbers_that_no_program_would_write_as_a_header_are_a_row(text):
    assert len(read(write(text)).X) == text.count("\n")


def test_the_header_option_binds():
    assert read(write("4,2\n1,0\n"), header=True).X == [[1, 0]]
    with pytest.raises(ValueError, match=r"line 1 .* 'a' is not a number"):
        read(write("a,b\n" + NUMBERS), header=False)


def test_a_padded_title_that_could_be_a_class_is_pointed_out():
    with pytest.warns(UserWarning, match="line 1 .* taken for a title"):
        assert classes(write("Animal attributes,,\n" + BARE)) == CLASSES


@pytest.mark.parametrize("separator", [" ", "\t"])
@pytest.mark.parametrize("first_line", ["", "6 2\n"])
@pytest.mark.parametrize("end", ["", " "])
def test_word_vectors_keep_every_token(separator, first_line, end):
    tokens = ["the", '"we', "nan", 'said"', "#", "1990"]
    lines = [separator.join([token, f"{i}.5", "1.0"]) + end + "\n" for i, token in enumerate(tokens)]
    assert classes(write(first_line + "".join(lines), "w.vec")) == {t: [i + 0.5, 1] for i, t in enumerate(tokens)}


def test_word2vec_keeps_quotes_and_checks_its_count():
    assert list(classes(write('2 2\n"we" 0.5 1\nwe 1 2\n', "w.txt"))) == ['"we"', "we"]
    with pytest.raises(ValueError, match="announces 3 words, but 2 follow"):
        classes(write("3 2\ncat 0.5 1\ndog 1 2\n", "w.txt"))
