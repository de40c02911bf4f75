import gzip
import json
from pathlib import Path

import pytest

from ..reading import write
from .cells import texts

pytestmark = pytest.mark.usefixtures("any_batch_size")
ROWS = [["id", "body"], ["T0", "a plain text"], ["T1", "un café à 5 €"], ["T2", "naïve"]]
OBJECTS = [json.dumps(dict(zip(ROWS[0], row, strict=True)), ensure_ascii=False) for row in ROWS[1:]]
FILES = {
    "t.csv": "".join(",".join(row) + "\r\n" for row in ROWS),
    "t.jsonl": "\n".join(OBJECTS),
    "t.json": f"[{','.join(OBJECTS)}]",
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "gb18030"])
def test_an_encoding_must_be_named(name, encoding):
    write(FILES[name], name, encoding)
    with pytest.raises(ValueError, match=rf"{name} is not UTF-8 text \(line \d\); .* with --encoding$"):
        texts(name)
    assert texts(name, encoding=encoding) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "UTF8", "utf-8-sig", "utf-16-le"])
def test_a_byte_order_mark_is_no_part_of_the_header(encoding):
    assert texts(write("\ufeff" + FILES["t.csv"], encoding=encoding.removesuffix("-sig")), encoding=encoding) == ROWS


def test_a_compressed_file_may_have_an_encoding():
    Path("t.csv.gz").write_bytes(gzip.compress(FILES["t.csv"].encode("utf-16")))
    assert texts("t.csv.gz", encoding="utf-16") == ROWS


@pytest.mark.parametrize(
    ("saved", "named", "message"),
    [
        ("cp1252", None, r"is not UTF-8 text \(line 3\)"),
        ("cp1252", "ascii", r"is not ascii text \(line 3\)"),
        ("cp1252", "utf-16", "is not utf-16 text"),
        ("utf-16", "cp1252", "is not cp1252 text"),
        ("utf-8-sig", "cp1252", "starts with the mark of UTF-8"),
        ("utf-8", "ansii", "'ansii' is not a known encoding"),
        ("utf-8", "zip", "'zip' is not a known encoding"),
    ],
)
def test_a_refusal_names_the_flag_of_its_file(saved, named, message):
    with pytest.raises(ValueError, match=f"{message}.* --label-encoding$"):
        texts(write(FILES["t.csv"], encoding=saved), encoding=named, encoding_flag="--label-encoding")


def test_a_zero_within_a_text_is_no_sign_of_an_encoding():
    assert texts(write("id,body\nT0,a\0b\n"))[1] == ["T0", "a\0b"]
