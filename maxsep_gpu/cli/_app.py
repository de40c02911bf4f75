"""The commands and their options. Each imports its work when it runs, so that --help answers at once."""

import signal
import sys
import warnings
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from typer import Argument, Option

from .._core.arrays import namespace
from .._files.inputs import split
from .._files.safety import replacing, require_destination
from .._scoring.matrix import create_prototypes
from ._devices import pick_device

app = typer.Typer(
    help="Classify embeddings with closed-form class vectors: maximum-separation prototypes and ESZSL.\n\n"
    "Arrays come from .npy, .npz, .safetensors, .parquet or .csv files. FILE:KEY picks an array or a column.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class Prior(StrEnum):
    identity = "identity"


class Objective(StrEnum):
    zsl = "zsl"
    gzsl = "gzsl"


def _file(text: str) -> Any:
    return Option(metavar="FILE", help=text)


def _output(suffixes: str) -> Any:
    return Option("--output", "-o", metavar="FILE", help=f"The {suffixes} file to write.")


def _examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  maxsep {line}" for line in lines)


Features = Annotated[str, Argument(metavar="X", help="The embeddings, one a row.")]
OnDevice = Annotated[Device, Option(help="Where to compute. auto takes a GPU if CuPy finds one.")]


@app.command(epilog=_examples("prototypes --classes 100 -o prototypes100.npy"))
def prototypes(
    classes: Annotated[int, Option(min=2, help="The number of classes.")], output: Annotated[Path, _output(".npy")]
) -> None:
    """Write the simplex as a float32 matrix, (classes, classes - 1)."""
    _check_output(output, (".npy",))
    require_destination(output, 4 * classes * (classes - 1))
    matrix = create_prototypes(classes)
    with replacing(output) as file:
        np.save(file, matrix)


@app.command(
    epilog=_examples(
        "fit X.npy y.npy -o model.npz",
        "fit data.npz:x data.npz:y --signatures classes.csv --tune --objective gzsl -o model.npz",
    )
)
def fit(
    features: Features,
    labels: Annotated[str, Argument(metavar="Y", help="The label of each row: whole numbers or text.")],
    output: Annotated[Path, _output(".npz")],
    signatures: Annotated[str | None, _file("A vector for each seen and unseen class. Default: the simplex.")] = None,
    feature_ridge: Annotated[float | None, Option(help="Default: 1, or searched with --tune.")] = None,
    attribute_ridge: Annotated[float | None, Option(help="Default: 1, or searched with --tune.")] = None,
    prior: Annotated[Prior | None, Option(help="For signatures in the embeddings' own space.")] = None,
    tune: Annotated[bool, Option("--tune", help="Choose the ridges on held-out classes.")] = False,
    objective: Annotated[
        Objective | None, Option(help="Tune for unseen classes alone (zsl, the default) or among seen ones (gzsl).")
    ] = None,
    device: OnDevice = Device.auto,
) -> None:
    """Fit ESZSL to labelled embeddings and save the model."""
    if objective and not tune:
        raise ValueError("--objective is what --tune aims for; add --tune")
    if (tune or prior) and not signatures:
        raise ValueError(f"{'--tune' if tune else '--prior'} needs --signatures")
    _check_output(output, (".npz",), features, labels, signatures)
    like = pick_device(device)
    from ._fit import run

    ridges = {"feature_ridge": feature_ridge, "attribute_ridge": attribute_ridge}
    given = {name: value for name, value in ridges.items() if value is not None}
    goal = (objective or Objective.zsl).value if tune else None
    run(features, labels, signatures, output, given, prior.value if prior else None, goal, like)


@app.command(
    epilog=_examples(
        "score X.npy -o out.csv",
        "score X.npy --model model.npz --top 5 --classes zebra,whale -o out.csv",
        "score images.parquet:embedding --prototypes texts.safetensors -o out.npz",
    )
)
def score(
    features: Features,
    output: Annotated[Path, _output(".csv or .npz")],
    model: Annotated[Path | None, _file("A saved model.")] = None,
    prototypes: Annotated[str | None, _file("A vector for each class, scored by inner product.")] = None,
    top: Annotated[int, Option(min=1, metavar="N", help="How many classes to list for each row.")] = 1,
    classes: Annotated[
        list[str] | None, Option(metavar="A,B,...", help="Choose among these labels only. May be repeated.")
    ] = None,
    device: OnDevice = Device.auto,
) -> None:
    """Rank each row's classes by a model, by prototypes, or by the simplex."""
    if model and prototypes:
        raise ValueError("pass --model or --prototypes, not both")
    _check_output(output, (".csv", ".npz"), features, model, prototypes)
    like = pick_device(device)
    from ._score import run

    run(features, output, model, prototypes, top, classes, like)


@app.command(epilog=_examples("evaluate xlsa17/data/AWA2 --plot awa2.png", "evaluate X.npy y.npy --model m.npz --json"))
def evaluate(
    source: Annotated[str, Argument(metavar="FOLDER|X", help="An xlsa17 folder, or test embeddings.")],
    labels: Annotated[str | None, Argument(metavar="[Y]", help="The label of each test row.")] = None,
    model: Annotated[Path | None, _file("The saved model to test on X and Y.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with fractions, instead of a table.")] = False,
    plot: Annotated[Path | None, _file("Draw the seen-unseen curve and the ridge grid: .png, .svg or .pdf.")] = None,
    device: OnDevice = Device.auto,
) -> None:
    """Measure a model on a test set, or ESZSL on an xlsa17 benchmark."""
    if (labels is None) != (model is None) or (labels is None and Path(source).is_file()):
        raise ValueError("pass an xlsa17 folder alone, or X and Y with --model")
    if plot:
        _check_output(plot, (".png", ".svg", ".pdf"))
    like = pick_device(device)
    from ._evaluate import run

    run(source, labels, model, as_json, plot, like)


@app.command(epilog=_examples("demo"))
def demo() -> None:
    """Show what the package does, on data that needs no download."""
    from ._demo import run

    run(namespace(pick_device("auto")))


def _check_output(path: Path, suffixes: tuple[str, ...], *inputs: str | Path | None) -> None:
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"cannot write {path}: its name must end with {' or '.join(suffixes)}")
    if any(source and split(str(source))[0].resolve() == path.resolve() for source in inputs):
        raise ValueError(f"{path} is also an input; choose another output")
    require_destination(path)


def _say(kind: str, message: object) -> None:
    print(f"{kind}: {' '.join(str(message).split())}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command and exit. Bad input ends with one line on stderr and status 1."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # unwind, to remove any draft
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            app(args=arguments, prog_name="maxsep")
    except (ValueError, TypeError, OSError, MemoryError, ImportError) as error:
        named = isinstance(error, OSError) and error.filename
        _say("error", f"{error.filename}: {error.strerror}" if named else str(error) or "out of memory")  # type: ignore[union-attr]
        sys.exit(1)
    finally:
        signal.signal(signal.SIGTERM, before)
