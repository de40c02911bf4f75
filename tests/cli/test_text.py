"""From a table of texts to a served model, with the real encoder."""

import json
import signal
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow.parquet import read_table, write_table

import maxsep_gpu as ms
import maxsep_gpu.text
from maxsep_gpu._core.encoders import DEFAULT_ENCODER
from maxsep_gpu.cli import main

from ..libraries import need
from .data import columns, read_sheet, write_csv, write_sheet

TICKETS = [
    {"id": "007", "body": "I lost my card", "intent": "lost_card"},
    {"id": "8", "body": 'My card was stolen; "help",\nplease', "intent": "lost_card"},
    {"id": "9", "body": "I want my money back", "intent": "refund"},
    {"id": "10", "body": " Refund the café's charge " + "please " * 300, "intent": "refund"},
]
TEXTS = [ticket["body"] for ticket in TICKETS]


@pytest.fixture(scope="module")
def encoder():
    return need("sentence_transformers").SentenceTransformer(DEFAULT_ENCODER, device="cpu")


@pytest.fixture(scope="module")
def copy(encoder, tmp_path_factory):
    encoder.save(str(folder := tmp_path_factory.mktemp("encoder")))
    return folder


@pytest.fixture(autouse=True)
def tickets(maxsep):
    write_sheet("tickets.csv", TICKETS)


def embeddings(name):
    return np.array(read_table(name)["embedding"].to_pylist())


@pytest.mark.slow
def test_the_whole_loop(maxsep, encoder, data_folder):
    onnxruntime, _ = need("onnxruntime"), need("onnx")
    with np.load(data_folder / "hwu64.npz") as data:
        names, sets = data["class_names"][::8], {}
        for split in ("train", "test"):
            pairs = zip(data[f"{split}_text"], data["class_names"][data[f"{split}_y"]], strict=True)
            sets[split] = [
                {"id": f"T{i}", "body": text, "intent": y} for i, (text, y) in enumerate(pairs) if y in names
            ]
    pool, test = sets["train"][::2], sets["test"]
    write_sheet("pool.csv", pool)
    write_sheet("test.csv", test)
    Path("names.txt").write_text("\n".join(names))

    maxsep("embed pool.csv --text body -o pool.parquet")
    maxsep("pick pool.parquet -n 24 -o labels.csv")
    sheet = read_sheet("labels.csv")
    assert list(sheet[0]) == ["row", "id", "body", "label"]
    write_sheet("labels.csv", [line | {"label": pool[int(line["row"])]["intent"]} for line in sheet])
    maxsep("fit pool.parquet labels.csv --unlabelled --names names.txt -o model.npz")
    accuracy = json.loads(maxsep("evaluate test.csv --text body --label intent --model model.npz --json"))["accuracy"]
    assert accuracy > 0.8
    assert f"note: loading the encoder {DEFAULT_ENCODER}\n" in maxsep.said

    maxsep("suspects pool.parquet labels.csv --model model.npz -o suspects.csv")
    assert {line["body"] for line in read_sheet("suspects.csv")} == {line["body"] for line in sheet}
    maxsep("score test.csv --text body --model model.npz -o out.csv")
    assert f"make them with TextEncoder('{DEFAULT_ENCODER}', layers='all')" in maxsep("export model.npz -o model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    (served,) = session.run(["label"], {"X": ms.text.TextEncoder().transform([line["body"] for line in test])})
    assert served.tolist() == columns("out.csv")["label"]
    assert np.mean(served == [line["intent"] for line in test]) == accuracy
    assert json.loads(session.get_modelmeta().custom_metadata_map["encoder"]) == DEFAULT_ENCODER


@pytest.mark.parametrize("name", ["tickets.csv", "t.jsonl", "t.parquet"])
@pytest.mark.slow
def test_embed_keeps_the_table_and_adds_the_encoder_s_vectors(maxsep, encoder, name, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._files.texts.TEXTS_AT_ONCE", 3)
    Path("t.jsonl").write_text("".join(json.dumps(ticket) + "\n" for ticket in TICKETS))
    write_table(pa.Table.from_pylist(TICKETS), "t.parquet")
    maxsep(f"embed {name} --text body -o pool.parquet")
    assert read_table("pool.parquet").drop_columns("embedding").to_pylist() == TICKETS
    np.testing.assert_allclose(embeddings("pool.parquet"), ms.text.TextEncoder().transform(TEXTS), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("end", ["\n", "\r\r\n"])
def test_a_text_a_line(maxsep, encoder, end):
    lines = ["my card", "hello, there", '"bye", now']
    Path("lines.txt").write_bytes("".join(line + end for line in lines).encode())
    maxsep("embed lines.txt --text 1 --separator none -o pool.parquet")
    assert read_table("pool.parquet")["column 1"].to_pylist() == lines


@pytest.mark.slow
def test_names_alone_make_a_model(maxsep, encoder):
    write_csv("names.csv", [["label", "description"], ["lost_card", ""], ["refund", "money back, please"]])
    maxsep("fit tickets.csv --text body --layers last --names names.csv -o model.npz")
    vectors = encoder.encode(["lost card", "money back, please"])
    np.testing.assert_allclose(list(ms.load("model.npz").signatures.values()), vectors, atol=1e-5)
    assert ms.load("model.npz").predict(encoder.encode(TEXTS[:3])).tolist() == ["lost_card", "lost_card", "refund"]


@pytest.mark.slow
def test_a_label_that_is_close_to_a_name_gets_a_warning(maxsep, encoder):
    Path("names.txt").write_text("Lost card\nrefund\n")
    assert "2 seen and 1 unseen" in maxsep("fit tickets.csv --text body --label intent --names names.txt -o model.npz")
    assert "'lost_card' is close to 'Lost card'" in maxsep.said


@pytest.mark.slow
def test_a_folder_stands_in_for_the_recorded_encoder(maxsep, copy):
    maxsep("fit tickets.csv --text body --label intent -o model.npz")
    assert (ms.load("model.npz").encoder_, ms.load("model.npz").ridge) == (DEFAULT_ENCODER, "auto")
    maxsep(f"score tickets.csv --text body --model model.npz --encoder {copy} -o out.csv")
    assert f"loading the encoder {copy} in place of {DEFAULT_ENCODER}" in maxsep.said
    assert columns("out.csv")["label"] == [ticket["intent"] for ticket in TICKETS]

    maxsep(f"embed tickets.csv --text body --encoder {copy} -o pool.parquet")
    maxsep("score pool.parquet --model model.npz -o out.csv")


@pytest.mark.parametrize(
    ("name", "message"), [("empty", "holds no encoder"), ("no/such/folder", "cannot be downloaded")]
)
@pytest.mark.slow
def test_an_encoder_that_does_not_load_gets_one_line(maxsep, encoder, name, message):
    Path("empty").mkdir()
    maxsep(f"embed tickets.csv --text body --encoder {name} -o pool.parquet", fails=message)


@pytest.mark.slow
def test_code_in_an_encoder_s_folder_is_never_run(maxsep, encoder):
    Path("own").mkdir()
    Path("own/module.py").write_text("open('ran', 'w').close()\nclass Own: pass\n")
    Path("own/modules.json").write_text(json.dumps([{"idx": 0, "name": "0", "path": "", "type": "module.Own"}]))
    maxsep("embed tickets.csv --text body --encoder own -o pool.parquet", fails="which is never run")


@pytest.mark.slow
def test_an_interrupted_embed_leaves_no_file(maxsep, encoder, monkeypatch):
    before = set(Path().iterdir())
    monkeypatch.setattr("pyarrow.parquet.ParquetWriter.write_table", lambda *_: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        main(["embed", "tickets.csv", "--text", "body", "-o", "pool.parquet"])
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("embed tickets.csv --text body -o out.parquet", "pip install 'maxsep-gpu[text]'"),
        ("fit tickets.csv --text body --label intent -o out.npz", "pip install 'maxsep-gpu[text]'"),
        ("embed lines.txt --text 1 -o out.parquet", "pass --separator ',', or --separator none for a text a line"),
        ("embed tickets.csv --text title -o out.parquet", "has no column 'title'; name one of: id, body, intent"),
        ("embed taken.csv --text body -o out.parquet", "has a column 'embedding', which would be lost"),
        ("embed X.npy --text body -o out.parquet", "is one array, so it has no column for --text"),
        ("fit tickets.csv --label intent -o out.npz", "to use texts, pass --text"),
        ("fit X.npy y.npy --names names.txt -o out.npz", "records no encoder for --names"),
        ("score tickets.csv --text body --model model.npz -o out.csv", "model.npz records no encoder; pass --encoder"),
    ],
)
def test_these_are_refused_before_an_encoder_is_loaded(maxsep, monkeypatch, line, message):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    Path("lines.txt").write_text("my card\nhello, there\nbye, now\n")
    write_sheet("taken.csv", [ticket | {"embedding": "old"} for ticket in TICKETS])
    Path("names.txt").write_text("ant\nbee\n")
    maxsep("fit X.npy y.npy -o model.npz")
    maxsep(line, fails=message)
