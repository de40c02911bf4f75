"""Every public function and class has an example in its docstring, and every example gives what it shows."""

import doctest
import importlib
import inspect
import re

import pytest

import maxsep_gpu as ms

from .libraries import need
from .test_docs import OPTIONAL
from .test_public_api import LINES

# The public functions and classes. A method stands for its class, whose examples include those of its methods.
NAMES = sorted({re.match(r"([a-z]+\.)?\w+", line)[0] for line in LINES if "(" in line})


# Only `SimplexClassifier.report` makes a Report, so the example stands there.
@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in NAMES if name != "Report"])
def test_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module, _, attribute = name.rpartition(".")
    if module == "nn":
        need("torch")
    public = getattr(importlib.import_module(f"maxsep_gpu.{module}") if module else ms, attribute)
    assert ">>>" in public.__doc__

    # With no globals, so that each example must make its own imports.
    owners = [
        base for base in getattr(public, "__mro__", [public]) if inspect.getmodule(base).__name__.startswith("maxsep")
    ]
    for test in (test for owner in owners for test in doctest.DocTestFinder().find(owner, globs={})):
        for optional in re.findall(OPTIONAL, "".join(example.source for example in test.examples)):
            need(optional)
        assert doctest.DocTestRunner().run(test).failed == 0
