"""What programs may rely on. A line of public_api.txt may gain optional arguments, and never loses anything."""

import inspect
from pathlib import Path

import pytest

import maxsep_gpu as ms
from maxsep_gpu.cli._app import app

from .libraries import need

LINES = Path(__file__).with_name("public_api.txt").read_text().splitlines()


def spelt(name):
    """A function or class with its arguments and defaults, without the annotations."""
    target = ms
    for part in name.split("."):
        target = getattr(target, part)
    parameters = inspect.signature(target).parameters.values()
    return f"{name}{inspect.Signature([p.replace(annotation=p.empty) for p in parameters if p.name != 'self'])}"


@pytest.mark.parametrize("line", [line for line in LINES if "(" in line], ids=lambda line: line.partition("(")[0])
def test_signature(line):
    if line.startswith("nn."):
        need("torch")
    assert spelt(line.partition("(")[0]) == line


def test_every_exported_name_is_listed():
    assert {line.partition("(")[0].partition(".")[0] for line in LINES if "(" in line} == {*ms.__all__, "nn"}


def test_commands_and_flags():
    from typer.main import get_command

    commands = get_command(app).commands.items()
    flags = {name: [flag for p in command.params for flag in p.opts if flag[0] == "-"] for name, command in commands}
    assert [" ".join(["maxsep", name, *own]) for name, own in flags.items()] == [x for x in LINES if "(" not in x]


def test_the_package_declares_its_types():
    import maxsep_kernels

    assert all(Path(package.__file__).with_name("py.typed").exists() for package in (ms, maxsep_kernels))
