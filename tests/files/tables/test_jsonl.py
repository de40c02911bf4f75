import json

import pytest

from ..reading import MATRIX, read, write
from .cells import cells

pytestmark = pytest.mark.usefixtures("any_batch_size")
ROWS = [
    {"id": 2**63 + i, "day": f"2024-05-0{i + 1}", "meta": {"n": [i]}, "vector": vector, "label": label}
    for i, (vector, label) in enumerate(zip([[0.5, -1.25], [2, 0], [1.5, 3]], ["7", "café", "7"], strict=True))
]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
ARRAYS = [json.dumps(ROWS), json.dumps(ROWS, indent=1), f"\ufeff \r\n{json.dumps(ROWS, ensure_ascii=False)}\r\n"]


@pytest.mark.parametrize(
    "text", [LINES, "\ufeff" + LINES.replace("\n", "\r\n \r\n"), LINES.rstrip(), *ARRAYS], ids=range(6)
)
@pytest.mark.parametrize("name", ["t.jsonl", "t.json"])
def test_values_stay_exact(text, name):
    rows = read(write(text, name), label="label", id_column="id")
    assert (rows.X, rows.y, rows.ids) == (MATRIX.tolist(), ["7", "café", "7"], [row["id"] for row in ROWS])
    assert read(name, label="day").y == [row["day"] for row in ROWS]


def test_a_field_a_feature():
    rows = read(write('{"a": 1, "b": 0.5, "label": 3}\n{"label": 4, "b": 2, "a": 1.5}\n', "t.jsonl"), label="label")
    assert (rows.X, rows.y, rows.names) == ([[1, 0.5], [1.5, 2]], [3, 4], ["a", "b"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[2, 0]", '[2, "n/a"]', "line 2 of t.jsonl: 'vector' holds 'n/a'"),
        ("[2, 0]", "[2, null]", "line 2 of t.jsonl holds a NaN"),
        ("[2, 0]", "[2, NaN]", "line 2 of t.jsonl holds a NaN"),
        ("[2, 0]", "[2]", "line 2 of t.jsonl has 1 values"),
        ('"vector": [2, 0], ', "", "line 2 of t.jsonl has nothing in column 'vector'"),
        ('"caf\\u00e9"', "3", "line 2 of t.jsonl: 'label' holds 3"),
        ("[2, 0]", "[2, 0", "line 2 of t.jsonl is not one JSON object"),
        (LINES, "", "t.jsonl is empty"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_is_named_with_its_line(old, new, message):
    with pytest.raises(ValueError, match=message):
        read(write(LINES.replace(old, new), "t.jsonl"), label="label")


@pytest.mark.parametrize("items", [["a ], b", 'say "hi"\\', "é"], [12345678901234567890, 7], [[0.5, 1.5], [2.5, 3.5]]])
def test_an_array_of_bare_values_is_one_column(items):
    assert cells(write(json.dumps(items), "t.json")) == [["value"], *([item] for item in items)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARRAYS[0][:-1], "item 3 of t.json is not valid JSON, or the file was cut short"),
        (ARRAYS[0].replace("[2, 0]", "[2, 0"), "item 2 of t.json is not valid JSON"),
        (ARRAYS[1].replace('"caf\\u00e9"', "3"), "item 2 of t.json: 'label' holds 3"),
        (ARRAYS[0].replace("[2, 0]", "[2, null]"), "item 2 of t.json holds a NaN"),
        (ARRAYS[0] + "\n" + ARRAYS[0], "t.json goes on after the end of its array"),
        (" [ ] ", "t.json is empty"),
        ('{"label": {"0": "a", "1": "b"}, "x": {"0": 1.5, "1": 2.5}}', 'whole table in one .*orient="records"'),
        (json.dumps({"data": ROWS}), "whole table in one JSON object"),
        (json.dumps({"data": ROWS}, indent=1), "line 1 of t.json is not one JSON object .* save an array of objects"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_in_an_array_is_named_with_its_item(text, message):
    with pytest.raises(ValueError, match=message):
        read(write(text, "t.json"), label="label")
