"""The commands and their options. Each imports its work when it runs, so that --help answers at once."""

import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from typer import Argument, Option

from .._core.arrays import namespace
from .._files.formats import TABLES, Source, suffix_of
from .._files.safety import replacing, require_destination
from .._scoring.matrix import create_prototypes
from ._devices import run_on_device
from ._options import EvaluateOptions, FitOptions, RowOptions, ScoreOptions

app = typer.Typer(
    help="Classify embeddings with closed-form class vectors: maximum-separation prototypes and ESZSL.\n\n"
    "Input is a table (CSV, Parquet, JSON Lines, or a folder of them) or an array (.npy, .npz, .safetensors, .pt). "
    "FILE:KEY picks a column or an array.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class Method(StrEnum):
    eszsl = "eszsl"
    simplex = "simplex"
    means = "means"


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
OnDevice = Annotated[Device, Option(help="Where to compute. auto takes a GPU if CuPy finds one with room.")]
LabelFile = Annotated[str | None, Argument(metavar="[Y]", help="The label of each row, unless --label names a column.")]
LabelColumn = Annotated[
    str | None, Option("--label", metavar="COLUMN", help="X's column of labels: a name, or a number from 1.")
]
IdColumn = Annotated[str | None, Option("--id", metavar="COLUMN", help="X's column of ids, which is not a feature.")]
HasHeader = Annotated[
    bool | None,
    Option(
        "--header/--no-header",
        help="Whether a text table names its columns. Default: as its cells show.",
        show_default=False,
    ),
]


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
        "fit train.parquet --label intent --method simplex -o model.npz",
        "fit X.npy y.npy -o model.npz",
        "fit data.npz:x data.npz:y --signatures classes.csv --tune --objective gzsl -o model.npz",
    )
)
def fit(
    features: Features,
    output: Annotated[Path, _output(".npz")],
    labels: LabelFile = None,
    label: LabelColumn = None,
    id_column: IdColumn = None,
    header: HasHeader = None,
    method: Annotated[
        Method | None, Option(help="eszsl (the default) is linear, simplex is usually more accurate, means is fastest.")
    ] = None,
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
    """Fit a classifier to labelled embeddings and save it."""
    if (labels is None) == (label is None):
        raise ValueError("pass the labels either as Y or with --label COLUMN")
    ridges = {"feature_ridge": feature_ridge, "attribute_ridge": attribute_ridge}
    given = {name: value for name, value in ridges.items() if value is not None}
    if method not in (None, Method.eszsl):
        for_eszsl = [*given, *["prior"] * bool(prior), *["tune"] * tune]
        if unused := for_eszsl + ["signatures"] * (method is Method.means and bool(signatures)):
            raise ValueError(f"--method {method} has no use for --{unused[0].replace('_', '-')}; leave one of them out")
    if objective and not tune:
        raise ValueError("--objective is what --tune aims for; add --tune")
    if (tune or prior) and not signatures:
        raise ValueError(f"{'--tune' if tune else '--prior'} needs --signatures")
    _check_output(output, (".npz",), features, labels, signatures)
    from ._fit import run

    options = FitOptions(
        RowOptions(features, labels, label, id_column, header),
        output,
        method=(method or Method.eszsl).value,
        signatures=signatures,
        ridges=given,
        prior=prior.value if prior else None,
        objective=(objective or Objective.zsl).value if tune else None,
    )
    run_on_device(device, partial(run, options))
    if not method and not signatures:
        _say("note", "this model is linear ESZSL; --method simplex is usually more accurate")


@app.command(
    epilog=_examples(
        "score new.parquet --model model.npz --id ticket --probabilities --reject 0.05 -o out.parquet",
        "score X.npy -o out.csv",
        "score X.npy --model model.npz --top 5 --classes zebra,whale -o out.csv",
        "score images.parquet:embedding --prototypes texts.safetensors -o out.npz",
    )
)
def score(
    features: Features,
    output: Annotated[Path, _output(".csv, .parquet, .jsonl or .npz")],
    model: Annotated[Path | None, _file("A saved model.")] = None,
    prototypes: Annotated[str | None, _file("A vector for each class, scored by inner product.")] = None,
    top: Annotated[int, Option(min=1, metavar="N", help="How many classes to list for each row.")] = 1,
    classes: Annotated[
        list[str] | None, Option(metavar="A,B,...", help="Choose among these labels only. May be repeated.")
    ] = None,
    id_column: IdColumn = None,
    header: HasHeader = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add each label's probability.")] = False,
    reject: Annotated[
        float | None, Option(metavar="LEVEL", help="Give no label to rows less familiar than this, such as 0.05.")
    ] = None,
    device: OnDevice = Device.auto,
) -> None:
    """Rank each row's classes by a model, by prototypes, or by the simplex."""
    if model and prototypes:
        raise ValueError("pass --model or --prototypes, not both")
    if reject is not None and not 0 <= reject <= 1:
        raise ValueError(f"--reject must be between 0 and 1, such as 0.05, got {reject}")
    _check_output(output, (".parquet", ".jsonl", ".csv", ".npz"), features, model, prototypes)
    from ._score import run

    rows = RowOptions(features, id_column=id_column, header=header)
    options = ScoreOptions(rows, output, model, prototypes, top, classes, probabilities=probabilities, reject=reject)
    run_on_device(device, partial(run, options))


@app.command(
    epilog=_examples(
        "evaluate test.parquet --label intent --model model.npz",
        "evaluate xlsa17/data/AWA2 --plot awa2.png",
        "evaluate X.npy y.npy --model m.npz --json",
    )
)
def evaluate(
    source: Annotated[str, Argument(metavar="FOLDER|X", help="An xlsa17 folder, or test embeddings.")],
    labels: LabelFile = None,
    label: LabelColumn = None,
    id_column: IdColumn = None,
    header: HasHeader = None,
    model: Annotated[Path | None, _file("The saved model to test on X and Y.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with fractions, instead of a table.")] = False,
    plot: Annotated[Path | None, _file("Draw the seen-unseen curve and the ridge grid: .png, .svg or .pdf.")] = None,
    device: OnDevice = Device.auto,
) -> None:
    """Measure a model on a test set, or ESZSL on an xlsa17 benchmark."""
    given = (labels is not None) + (label is not None)
    if given != (model is not None) or (not model and Path(source).is_file()):
        raise ValueError("pass an xlsa17 folder alone, or X and Y with --model; --label COLUMN takes the place of Y")
    if plot:
        _check_output(plot, (".png", ".svg", ".pdf"))
    from ._evaluate import run

    options = EvaluateOptions(RowOptions(source, labels, label, id_column, header), model, as_json, plot)
    run_on_device(device, partial(run, options))


@app.command(epilog=_examples("export model.npz -o model.onnx"))
def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="A saved model.")], output: Annotated[Path, _output(".onnx")]
) -> None:
    """Write a model as an ONNX graph, to serve it without this package."""
    _check_output(output, (".onnx",), model)
    from ._export import run

    run(model, output)


@app.command(epilog=_examples("demo"))
def demo() -> None:
    """Show what the package does, on data that needs no download."""
    from ._demo import run

    run_on_device("auto", lambda like: run(namespace(like)))


def _check_output(path: Path, suffixes: tuple[str, ...], *inputs: str | Path | None) -> None:
    if path.suffix.lower() not in suffixes:
        endings = ", ".join(suffixes[:-1]) + " or " * (len(suffixes) > 1) + suffixes[-1]
        raise ValueError(f"cannot write {path}: its name must end with {endings}")
    read = [Source.parse(str(source)).path.resolve() for source in inputs if source]
    if path.resolve() in read:
        raise ValueError(f"{path} is also an input; choose another output")
    if path.resolve().parent in read and suffix_of(path) in TABLES:
        raise ValueError(f"{path} would become a shard of the input folder; write it elsewhere")
    require_destination(path)


def _say(kind: str, message: object) -> None:
    print(f"{kind}: {' '.join(str(message).split())}", file=sys.stderr)


@contextmanager
def _warnings_as_lines() -> Iterator[None]:
    """Each warning is said once, in one line."""
    said = set()

    def show(message: object, *_: Any, **__: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            _say("warning", message)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        yield


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """A kill or a closed terminal ends the command as Ctrl-C does, so that an unfinished output is removed."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    before = {number: signal.getsignal(number) for number in numbers}
    for number, handler in before.items():
        if handler is not signal.SIG_IGN:  # nohup asks for that
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command and exit. Bad input ends with one line on stderr and status 1.

    Examples:
        >>> import contextlib, tempfile
        >>> from maxsep_gpu.cli import main
        >>> with tempfile.TemporaryDirectory() as folder, contextlib.suppress(SystemExit):
        ...     main(["prototypes", "--classes", "10", "-o", f"{folder}/simplex.npy"])
    """
    try:
        with _unwinding_on_signals(), _warnings_as_lines():
            app(args=arguments, prog_name="maxsep")
    except (ValueError, TypeError, OSError, MemoryError, ImportError) as error:
        named = isinstance(error, OSError) and error.filename
        _say("error", f"{error.filename}: {error.strerror}" if named else str(error) or "out of memory")  # type: ignore[union-attr]
        sys.exit(1)
