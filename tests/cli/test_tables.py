"""Tables whose columns, labels or ids could be misread, and the options that say how to read them."""

import base64
import json
import tracemalloc
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow.parquet import ParquetWriter, read_schema, read_table, write_table

import maxsep_gpu as ms

from ..problems import close
from .data import COLUMNS, NAMES, X, Y, columns, write_csv, write_sheet


def write(name, rows):
    rows = list(rows)
    if name.endswith(".parquet"):
        write_table(pa.Table.from_pylist(rows), name)
    elif name.endswith(".jsonl"):
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        write_sheet(name, rows)


def wide(**side):
    """A column a feature and the labels, beside columns whose values repeat."""
    for i, (x, y) in enumerate(zip(X.tolist(), NAMES[Y].tolist(), strict=True)):
        yield (
            {key: cells[i % len(cells)] for key, cells in side.items()} | dict(zip(COLUMNS, x, strict=True)) | {"y": y}
        )


def assert_fitted():
    close(ms.load("model.npz").decision_function(X), ms.NearestMean().fit(X, NAMES[Y]).decision_function(X))


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl"])
@pytest.mark.parametrize(
    "spell",
    [lambda x: base64.b64encode(x.astype("f4").tobytes()).decode(), lambda x: {"type": 1, "values": x.tolist()}],
    ids=["base64", "struct"],
)
def test_a_vector_that_is_not_read_is_refused_by_name(maxsep, name, spell):
    write(name, ({"mine": spell(x), "count": i % 7, "y": int(Y[i])} for i, x in enumerate(X)))
    maxsep(f"fit {name} --label y -o model.npz", fails=f"column 'mine' of {name} holds")


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl"])
def test_nested_fields_have_dotted_names(maxsep, name):
    rows = ({"v": {"values": X[i].tolist()}, "meta": {"topic": NAMES[Y[i]], "key": {"n": -i}}} for i in range(90))
    write(name, rows)
    maxsep(f"fit {name} --features v.values --label meta.topic --method means -o model.npz")
    assert_fitted()
    maxsep(f"score {name}:v.values --id meta.key.n --model model.npz -o out.csv")
    assert columns("out.csv")["id"] == [str(-i) for i in range(90)]
    maxsep(f"fit {name}:v.values --label meta -o model.npz", fails="as in --label meta.topic")


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.jsonl"])
@pytest.mark.parametrize("option", ["'[a-h]'", "a,b,c,d,e,f,g,h", "'A, b' --features '[c-h]'"])
def test_features_are_named_or_matched(maxsep, name, option):
    write(name, wide(price=[0.5, 1.5], day=[1, 2, 2]))
    maxsep(f"fit {name} --label y --features {option} --method means -o model.npz")
    assert_fitted()
    assert "not used: price, day" in maxsep.said
    maxsep(f"fit {name} --label y --features 'z*' -o model.npz", fails="has no column 'z*'")


@pytest.mark.parametrize("cells", [[""], ["True", "False"], ["yes", "no"], ["1.2.3", "1.10.0"], ["555-1234"]], ids=str)
@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_a_side_column_is_ignored_and_reported(maxsep, name, cells):
    write(name, wide(side=cells))
    maxsep(f"fit {name} --label y --method means -o model.npz")
    assert_fitted()
    assert "not used: side" in maxsep.said


@pytest.mark.parametrize("text", ["one; two", "one\ttwo", "a|b", "Dear Sir,\n\n" + 'a line; "more",\n' * 300], ids=len)
def test_text_may_hold_separators_and_line_breaks(maxsep, text):
    write("t.csv", wide(letter=[text]))
    maxsep("fit t.csv --label y --method means -o model.npz")
    assert_fitted()


@pytest.mark.parametrize("seed", range(5))
def test_arrays_as_pandas_prints_them(maxsep, seed):
    vectors = np.random.default_rng(seed).standard_normal((12 + seed, 384)).astype("f4") / 20
    write("t.csv", ({"embedding": vector, "y": i} for i, vector in enumerate(vectors)))
    maxsep("fit t.csv --label y --method means -o model.npz")
    assert ms.load("model.npz").predict(vectors).tolist() == list(range(len(vectors)))


def test_the_separator_option_settles_a_doubt(maxsep):
    Path("t.csv").write_text("name;kind,x\n" + "a;b,1\nc;d,2\n" * 3)
    maxsep("fit t.csv --label 1 --separator comma --method means -o model.npz")
    assert ms.load("model.npz").classes_.tolist() == ["a;b", "c;d"]
    maxsep("fit t.csv --label 1 --separator ';' -o model.npz", fails="holds no numbers")
    maxsep("fit t.csv --label 1 --separator ';;' -o model.npz", fails="--separator must be one ASCII character")


def test_a_field_that_starts_late_is_reported(maxsep, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._files.tables.table.SAMPLE_BYTES", 2**10)
    write("t.jsonl", (row | {"late": 0.5} if i > 80 else row for i, row in enumerate(wide())))
    maxsep("fit t.jsonl --label y --method means -o model.npz")
    assert "not used, since the first lines lack them: late" in maxsep.said
    monkeypatch.setattr("maxsep_gpu._files.tables.table.SAMPLE_BYTES", 2**20)
    maxsep("fit t.jsonl --label y -o model.npz", fails="line 1 of t.jsonl holds a NaN, an infinity or a missing value")


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("confidence", ["0.9", "1"])
def test_a_file_of_labels_with_more_columns(maxsep, separator, confidence):
    Path("y.csv").write_text(f"label{separator}confidence\n" + "".join(f"{y}{separator}{confidence}\n" for y in Y))
    maxsep("fit X.npy y.csv -o model.npz")
    assert ms.load("model.npz").classes_.tolist() == list(range(9))


@pytest.mark.parametrize("word", ["about 0", "\u22121"])
@pytest.mark.parametrize("method", ["eszsl", "simplex"])
def test_a_word_among_numbers_gets_a_warning(maxsep, word, method):
    write_csv("y.csv", [[word if i == 7 else i % 2] for i in range(90)])
    maxsep(f"fit X.npy y.csv --method {method} -o model.npz")
    assert f"warning: line 8 of y.csv has the label {word!r} among numbers" in maxsep.said


def write_class_labels(name, names, numbers):
    described = {"info": {"features": {"label": {"names": list(names), "_type": "ClassLabel"}}}}
    write_table(pa.table({"x": list(X), "label": numbers}, metadata={"huggingface": json.dumps(described)}), name)


@pytest.mark.parametrize("method", ["eszsl", "simplex", "means"])
def test_hugging_face_names_decide(maxsep, method):
    write_class_labels("train.parquet", NAMES, np.where(np.arange(90) % 10, Y, -1))
    write_class_labels("test.parquet", NAMES[::-1], 8 - Y)
    maxsep(f"fit train.parquet --label label --method {method} -o model.npz")
    assert "9 rows have no label" in maxsep.said
    assert (model := ms.load("model.npz")).classes_.tolist() == NAMES.tolist()
    found = json.loads(maxsep("evaluate test.parquet --label label --model model.npz --json"))
    assert found["accuracy"] == model.score(X, NAMES[Y])
    assert "are its ClassLabel names, such as 'ibis' for 0" in maxsep.said


def test_a_model_of_hugging_face_s_numbers_goes_on_working(maxsep):
    write_class_labels("test.parquet", NAMES, Y)
    ms.save(model := ms.ESZSL().fit(X, Y), "model.npz")
    found = json.loads(maxsep("evaluate test.parquet --label label --model model.npz --json"))
    assert found["accuracy"] == model.score(X, Y)


def test_shards_that_number_their_classes_differently_are_refused(maxsep):
    Path("d").mkdir()
    write_class_labels("d/a.parquet", NAMES, Y)
    write_class_labels("d/b.parquet", NAMES[::-1], 8 - Y)
    maxsep("fit d --label label -o model.npz", fails="the same columns and ClassLabel names")


def ids_in(name):
    if name.endswith(".npz"):
        with np.load(name) as arrays:
            return arrays["id"].tolist()
    if name.endswith(".jsonl"):
        return [json.loads(line)["id"] for line in Path(name).read_text().splitlines()]
    return read_table(name)["id"].to_pylist() if name.endswith(".parquet") else columns(name)["id"]


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl", "out.parquet", "out.npz"])
def test_uuids_come_back(maxsep, output):
    ids = [uuid.UUID(bytes=np.random.default_rng(i).bytes(16)) for i in range(90)]
    arrow_type = pa.uuid() if hasattr(pa, "uuid") else pa.binary(16)  # pyarrow 17 reads them as bytes
    write_table(pa.table({"key": pa.array([key.bytes for key in ids], arrow_type), "x": list(X)}), "t.parquet")
    maxsep(f"score t.parquet --id key -o {output}")
    assert ids_in(output) == (
        read_table("t.parquet")["key"].to_pylist() if "parquet" in output else list(map(str, ids))
    )


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl", "out.parquet", "out.npz"])
@pytest.mark.parametrize("first", [2**53 + 1, 2**63 - 45, 2**64 + 1])
def test_large_integers_come_back(maxsep, output, first):
    write("t.jsonl", ({"key": first + i, "x": x} for i, x in enumerate(X.tolist())))
    maxsep(f"score t.jsonl --id key -o {output}")
    assert list(map(str, ids_in(output))) == ["'" * (output == "out.csv") + str(first + i) for i in range(90)]


def test_a_null_among_lists_of_a_fixed_size_is_a_missing_vector(maxsep):
    table = pa.table({"x": [None if i == 70 else x for i, x in enumerate(X.tolist())]})
    stated = pa.schema({"x": pa.list_(pa.float64(), 8)})  # pyarrow 17 cannot write a null of this type
    with ParquetWriter("t.parquet", table.schema, store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"ARROW:schema": base64.b64encode(stated.serialize())})
    assert read_schema("t.parquet").types == stated.types
    maxsep("score t.parquet -o out.csv", fails="row 70 of t.parquet has nothing in column 'x'")


@pytest.mark.parametrize("method", ["eszsl", "means", "simplex --landmarks 16"])
@pytest.mark.slow
def test_memory_does_not_depend_on_the_longest_label(maxsep, monkeypatch, method):
    monkeypatch.setattr("maxsep_gpu._files.rows.CHUNK_BYTES", 2**26)
    monkeypatch.setattr("maxsep_gpu._files.tables.table.BATCH_BYTES", 2**22)
    np.save("many.npy", np.tile(X, (100, 1)) + np.random.default_rng(0).standard_normal((9000, 8)) / 10)
    lines = [
        f"fit many.npy y.csv --method {method} -o model.npz",
        "evaluate many.npy y.csv --model model.npz",
        *(f"score many.npy --model model.npz -o out.{suffix}" for suffix in ("csv", "parquet", "jsonl")),
    ]
    if method.startswith("simplex"):
        lines += ["score many.npy --model model.npz --probabilities --reject 0.05 -o out.csv"]
    peaks = []
    for longest in (1, 1, 1000):  # the first round imports and compiles
        write_csv("y.csv", [["z" * longest if i == 0 else NAMES[y]] for i, y in enumerate(np.tile(Y, 100))])
        for line in lines:
            tracemalloc.start()
            maxsep(line)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    _, short, long = np.reshape(peaks, (3, -1))
    assert (long - short).max() < 9000 * 4000 / 10  # an array of text would take 4,000 bytes a row
