import shlex
import zlib

import numpy as np
import pytest

from maxsep_gpu._core.encoders import EncoderRecord
from maxsep_gpu.cli import main
from maxsep_gpu.cli._encoder import CommandEncoder

from .data import write_files
from .sheets import write_pool


@pytest.fixture
def maxsep(tmp_path, monkeypatch, capsys):
    """Runs a command line among the files of data.py. Returns its output, and keeps its stderr as `.said`.

    With `fails`, it checks the one line of error, and that no file changed.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("maxsep_gpu._files.rows.CHUNK_BYTES", 2**11)  # so that every file takes several chunks
    monkeypatch.setattr("maxsep_gpu._files.tables.table.BATCH_BYTES", 2**12)
    write_files()

    def run(line, fails=None):
        before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
        if fails:
            capsys.readouterr()  # what the test's own calls have printed is no part of the error
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        assert stop.value.code == (1 if fails else 0), err
        if fails:
            (error,) = (line for line in err.splitlines() if not line.startswith("note: loading the encoder"))
            assert error.startswith("error: ")
            assert fails in error
            assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before
        run.said = err
        return out

    return run


@pytest.fixture
def pool(maxsep):
    write_pool()


@pytest.fixture
def word_encoder(maxsep, monkeypatch):
    """Encodes a text as the sum of a random vector for each word, without torch. Returns the texts that it gets."""
    seen = []

    def encode(_, texts):
        seen.extend(texts)
        seeds = [[zlib.crc32(word.encode()) for word in text.split()] for text in texts]
        return np.array([sum(np.random.default_rng(seed).normal(size=32) for seed in each) for each in seeds], "f4")

    monkeypatch.setattr(CommandEncoder, "encode", encode)
    monkeypatch.setattr(CommandEncoder, "width", 32)
    monkeypatch.setattr(CommandEncoder, "record", EncoderRecord("words"))
    return seen
