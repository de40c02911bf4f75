"""The manual's snippets, page by page in an empty folder.

A `python` block runs, and so does each `maxsep` line of an `sh` block. A `text` block right after one is its output.
A `console` block is output whose figures vary with the processor, so only the words of its first line must agree.
A block that names `cupy` or `--device cuda` runs only where there is CuPy: on a GPU, or on the simulated GPUs.
`py` and `bash` blocks need more than that: several machines, a download or the reader's own data.
"""

import re
import shlex
from pathlib import Path

import pytest

from maxsep_gpu.cli import main

from .libraries import need

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SNIPPET = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n```(text|console)\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
NEEDS_CUPY = r"\bcupy\b|--device cuda"
NEEDS_ENCODER = r"\bText(Classifier|Encoder)\b|^maxsep embed"
OPTIONAL = r"(?m)^(?:import|from) (torch|jax|dask|pandas|onnxruntime)\b"


def pages_with(pattern):
    pages = [page for page in PAGES if any(re.search(pattern, code) for _, code, *_ in snippets(page))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def snippets(page):
    return SNIPPET.findall(page.read_text("utf-8"))


def first_words(text):
    return re.findall(r"[a-z]{2,}", text.partition("\n")[0])


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, request):
    """Runs a snippet and checks its output. The snippets of a page share their variables and their folder."""
    monkeypatch.chdir(tmp_path)
    names = {}

    def run(language, code, kind, output):
        for optional in re.findall(OPTIONAL, code):
            need(optional)
        if re.search(NEEDS_ENCODER, code):
            need("sentence_transformers")
        if '"banking77.csv"' in code:  # a part of the file that the tutorial downloads
            texts = (request.getfixturevalue("data_folder") / "traffic/banking77-pool.csv").read_text("utf-8")
            Path("banking77.csv").write_text(texts.replace("id,text,label", "id,text,category", 1), "utf-8")
        if '"banking77.npz"' in code and not Path("banking77.npz").exists():
            Path("banking77.npz").symlink_to(request.getfixturevalue("data_folder").resolve() / "banking77.npz")
        if language == "python":
            exec(code, names)
        for line in re.findall(r"^maxsep (.*)", code, re.MULTILINE):
            with pytest.raises(SystemExit, match=r"^0$"):
                main(shlex.split(line, comments=True))
        printed = capsys.readouterr().out
        assert first_words(printed) == first_words(output) if kind == "console" else printed == output

    return run


@pytest.mark.slow
@pages_with("")
def test_snippets(page, run):
    for snippet in snippets(page):
        if not re.search(NEEDS_CUPY, snippet[1]):
            run(*snippet)


@pages_with(NEEDS_CUPY)
def test_snippets_with_a_gpu(page, run, cupy):
    for snippet in snippets(page):
        run(*snippet)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
