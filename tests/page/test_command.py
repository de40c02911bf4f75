"""The command's process: its start, its end, and the end of its worker."""

import http.client
import signal
import socket
import sys
import threading

import pytest

import maxsep_gpu as ms
from maxsep_gpu.cli import main

from .pools import CLASSES, SENTENCES, truth, write_pool
from .served import Served, wait_for

pytest.importorskip("flask")
psutil = pytest.importorskip("psutil")


@pytest.fixture
def refusal(tmp_path, monkeypatch, capsys):
    """The error with which `maxsep label` ends."""
    monkeypatch.chdir(tmp_path)
    write_pool("pool.parquet")

    def run(*arguments):
        with pytest.raises(SystemExit, match=r"^1$"):
            main(["label", "pool.parquet", "--no-browser", *arguments])
        return capsys.readouterr().err.splitlines()[-1]

    return run


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_kill_loses_no_answer_and_leaves_no_process(tmp_path):
    write_pool(tmp_path / "pool.parquet", 600)
    confirmed = {}
    with Served(tmp_path) as server:
        children, view = psutil.Process(server.process.pid).children(), server.post("open")
        try:
            while True:
                row = view["card"]["row"]
                view = server.post("answer", row=row, label=truth(row))
                confirmed[row] = truth(row)
                if len(confirmed) == 30:
                    threading.Timer(0.02, server.process.kill).start()  # during one of the next answers
        except (OSError, http.client.HTTPException):
            pass
    assert len(confirmed) >= 30
    assert confirmed.items() <= server.labels().items()
    assert children
    wait_for(lambda: all(map(has_ended, children)))


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_the_labelling_outlives_its_worker_and_ends_on_a_signal(tmp_path):
    write_pool(tmp_path / "pool.parquet")
    with Served(tmp_path) as server:
        for child in psutil.Process(server.process.pid).children():
            child.kill()
        view = server.post("open")
        for _ in range(110):  # more than were picked
            view = server.post("answer", row=view["card"]["row"], label=truth(view["card"]["row"]))
        assert "its process has ended" in wait_for(lambda: server.get("measures")["failure"])
        assert "was not saved" in server.post("save", name="model.npz", replace=False)["message"]
        server.process.send_signal(signal.SIGTERM)
        server.process.wait(60)
    assert len(server.labels()) == 110


def test_a_port_that_is_taken(refusal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "pass another --port" in refusal("-o", "labels.csv", "--port", str(taken.getsockname()[1]))


def test_a_file_that_is_no_sheet_is_left_alone(refusal, tmp_path):
    (tmp_path / "budget.csv").write_text("item,cost\npump,12\n")
    assert "budget.csv" in refusal("-o", "budget.csv")
    assert (tmp_path / "budget.csv").read_text() == "item,cost\npump,12\n"


def test_the_missing_extra_is_named(refusal, monkeypatch):
    for module in ("maxsep_gpu.cli._label", "maxsep_gpu._page.server"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    monkeypatch.setitem(sys.modules, "waitress", None)
    assert "pip install 'maxsep-gpu[label]'" in refusal("-o", "labels.csv")


@pytest.mark.slow
def test_from_a_table_of_texts_and_names_to_a_model_of_texts(tmp_path):
    pytest.importorskip("sentence_transformers")
    texts = ["", *(SENTENCES[row % 3].format(row) for row in range(1, 30))]
    (tmp_path / "texts.csv").write_text("id,body\n" + "".join(f"T{row},{text}\n" for row, text in enumerate(texts)))
    (tmp_path / "names.txt").write_text("\n".join(CLASSES))
    with Served(tmp_path, "--text", "body", "--names", "names.txt", pool="texts.csv") as server:
        view = server.post("open")
        assert (view["rows"], view["card"]["suggests"], sorted(view["card"]["keys"])) == (29, True, CLASSES)
        for _ in range(8):
            view = server.post("answer", row=view["card"]["row"], label=truth(view["card"]["row"]))
        assert server.post("save", name="model.npz", replace=False)["labels"] == 8
    model = ms.TextClassifier.load(tmp_path / "model.npz")
    assert model.predict(["You charged me two times", "Where is my parcel?"]).tolist() == ["billing", "delivery"]
