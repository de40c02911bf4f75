import shlex

import pytest

from maxsep_gpu.cli import main


@pytest.fixture
def maxsep(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder. Returns its output; with `fails`, checks its one line of error."""
    monkeypatch.chdir(tmp_path)

    def run(line, fails=None):
        before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        assert stop.value.code == (1 if fails else 0), err
        if fails:
            assert (err.count("\n"), err[:7]) == (1, "error: ")
            assert fails in err
            assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before
        return out

    return run
