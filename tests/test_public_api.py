"""What programs may rely on. A line of public_api.txt may gain optional arguments, and never loses anything."""

import inspect
import re
from pathlib import Path

import pytest

import maxsep_gpu as ms
from maxsep_gpu.cli._app import app

from .libraries import need

LINES = Path(__file__).with_name("public_api.txt").read_text().splitlines()


def parameters(name):
    """The arguments of a function or class, with their defaults and without their annotations."""
    target = ms
    for part in name.split("."):
        target = getattr(target, part)
    return [p.replace(annotation=p.empty) for p in inspect.signature(target).parameters.values() if p.name != "self"]


@pytest.mark.parametrize("line", [line for line in LINES if "(" in line], ids=lambda line: line.partition("(")[0])
def test_signature(line):
    if line.startswith("nn."):
        need("torch")
    name, _, arguments = line.partition("(")
    listed = set(re.findall(r"(?:^|, )\**(\w+)", arguments))
    kept, added = ([p for p in parameters(name) if (p.name in listed) == is_listed] for is_listed in (True, False))
    assert f"{name}{inspect.Signature(kept)}" == line
    assert all(p.default is not p.empty or p.kind is p.VAR_KEYWORD for p in added)
    positional = [p for p in kept if p.kind is p.POSITIONAL_OR_KEYWORD]
    assert parameters(name)[: len(positional)] == positional


def test_every_exported_name_is_listed():
    assert {line.partition("(")[0].partition(".")[0] for line in LINES if "(" in line} == {*ms.__all__, "nn"}


def test_commands_and_flags():
    from typer.main import get_command

    commands = get_command(app).commands.items()
    flags = {name: [flag for p in command.params for flag in p.opts if flag[0] == "-"] for name, command in commands}
    listed = {}
    for _, name, *own in (line.split() for line in LINES if "(" not in line):
        listed.setdefault(name, set()).update(own)
    assert {name: set(own) for name, own in flags.items()} == listed


def test_the_package_declares_its_types():
    import maxsep_kernels

    assert all(Path(package.__file__).with_name("py.typed").exists() for package in (ms, maxsep_kernels))
