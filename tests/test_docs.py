"""The manual's snippets, page by page in an empty folder.

A `python` block runs, and so does each `maxsep` line of an `sh` block. A `text` block right after one is its output.
`py` and `bash` blocks need a GPU, a download or the reader's own data.
"""

import re
import shlex
from pathlib import Path

import pytest

from maxsep_gpu.cli import main

from .libraries import need

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SNIPPET = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if SNIPPET.search(p.read_text("utf-8"))], ids=lambda page: page.name)
def test_snippets(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code, output in SNIPPET.findall(page.read_text("utf-8")):
        if language == "python":
            for optional in re.findall(r"^import (torch|jax|dask)", code, re.MULTILINE):
                need(optional)
            exec(code, names)
        for line in re.findall(r"^maxsep (.*)", code, re.MULTILINE):
            with pytest.raises(SystemExit, match=r"^0$"):
                main(shlex.split(line, comments=True))
        assert capsys.readouterr().out == output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
