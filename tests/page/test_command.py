"""The command's process: its start, its end, and the end of its worker."""

import http.client
import signal
import socket
import sys
import threading

import pytest

from maxsep_gpu.cli import main

from .pools import truth, write_pool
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
