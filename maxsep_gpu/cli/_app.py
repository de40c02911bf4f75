"""The commands and their options. Each imports its work when it runs, so that --help answers at once."""

import math
from contextlib import suppress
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
from ._flags import (
    Device,
    EncoderName,
    FeatureColumns,
    Features,
    HasHeader,
    IdColumn,
    LabelColumn,
    LabelFile,
    OnDevice,
    Separator,
    ShownText,
    TextColumn,
    file_option,
    output_option,
    text_option,
)
from ._messages import say
from ._options import EvaluateOptions, FitOptions, RowOptions, ScoreOptions

app = typer.Typer(
    help="Classify texts or embeddings in closed form. From a table of texts: embed, pick, fit, then score or export."
    "\n\nInput is a table (CSV, Parquet, JSON Lines, or a folder of them) or an array (.npy, .npz, .safetensors, .pt). "
    "FILE:KEY picks a column or an array.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


class Method(StrEnum):
    eszsl = "eszsl"
    simplex = "simplex"
    means = "means"


class Prior(StrEnum):
    identity = "identity"


class Objective(StrEnum):
    zsl = "zsl"
    gzsl = "gzsl"


def _examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  maxsep {line}" for line in lines)


@app.command(epilog=_examples("embed tickets.csv --text body -o pool.parquet"))
def embed(
    table: Annotated[str, Argument(metavar="TABLE", help="A table with a text in each row.")],
    text: Annotated[str, text_option("The column of texts: a name, or a number from 1.")],
    output: Annotated[Path, output_option(".parquet")],
    encoder: EncoderName = None,
    id_column: Annotated[str | None, Option("--id", metavar="COLUMN", help="The column of ids, for sheets.")] = None,
    header: HasHeader = None,
    separator: Separator = None,
    device: OnDevice = Device.auto,
) -> None:
    """Add the embedding of each row's text to a table. Needs the extra 'text'."""
    _check_output(output, (".parquet",), table)
    from ._embed import run

    run(RowOptions(table, None, None, id_column, header, separator, (), text, encoder, device.value), output)


@app.command(
    epilog=_examples(
        "pick pool.parquet -n 200 -o labels.csv", "pick pool.parquet -n 100 --labelled labels.csv -o labels.csv"
    )
)
def pick(
    features: Features,
    n: Annotated[int, Option("-n", min=1, metavar="N", help="How many rows to pick.")],
    output: Annotated[Path, output_option(".csv")],
    labelled: Annotated[
        str | None, file_option("The labels so far. Their rows come first, and are not picked.")
    ] = None,
    id_column: IdColumn = None,
    text: ShownText = None,
    encoder: EncoderName = None,
    columns: FeatureColumns = None,
    header: HasHeader = None,
    separator: Separator = None,
    device: OnDevice = Device.auto,
) -> None:
    """Write a sheet of the rows that are most worth labelling."""
    _check_output(output, (".csv",), features)
    from ._pick import run

    rows = _rows(features, labelled, None, id_column, header, separator, columns, text, encoder, device, True)
    run_on_device(device, partial(run, rows, n, output))


@app.command(
    epilog=_examples(
        "fit pool.parquet labels.csv --unlabelled --names names.txt -o model.npz",
        "fit tickets.csv --text body --label intent -o model.npz",
        "fit train.parquet --label intent --method simplex -o model.npz",
        "fit X.npy y.npy -o model.npz",
        "fit data.npz:x data.npz:y --signatures classes.csv --tune --objective gzsl -o model.npz",
    )
)
def fit(
    features: Features,
    output: Annotated[Path, output_option(".npz")],
    labels: LabelFile = None,
    label: LabelColumn = None,
    id_column: IdColumn = None,
    text: TextColumn = None,
    encoder: EncoderName = None,
    columns: FeatureColumns = None,
    header: HasHeader = None,
    separator: Separator = None,
    method: Annotated[
        Method | None,
        Option(
            help="simplex is usually the most accurate, eszsl is linear, means is fastest. "
            "Default: simplex with --text or one of the next five options, and otherwise eszsl."
        ),
    ] = None,
    unlabelled: Annotated[bool, Option("--unlabelled", help="Learn from the rows without a label too.")] = False,
    names: Annotated[Path | None, file_option("A class a line, or a table of label and description.")] = None,
    ridge: Annotated[
        str | None,
        Option(metavar="NUMBER|auto", help="Larger for noisy labels. Default: auto, or 0.05 with --method alone."),
    ] = None,
    landmarks: Annotated[int | None, Option(min=1, help="The most rows that the model holds. Default: 16384.")] = None,
    no_balanced: Annotated[bool, Option("--no-balanced", help="Let larger classes be likelier.")] = False,
    signatures: Annotated[str | None, file_option("A vector for each seen and unseen class.")] = None,
    feature_ridge: Annotated[float | None, Option(help="Of eszsl. Default: 1, or searched with --tune.")] = None,
    attribute_ridge: Annotated[float | None, Option(help="Of eszsl. Default: 1, or searched with --tune.")] = None,
    prior: Annotated[Prior | None, Option(help="Of eszsl, for signatures in the embeddings' own space.")] = None,
    tune: Annotated[bool, Option("--tune", help="Choose eszsl's ridges on held-out classes.")] = False,
    objective: Annotated[
        Objective | None, Option(help="Tune for unseen classes alone (zsl, the default) or among seen ones (gzsl).")
    ] = None,
    device: OnDevice = Device.auto,
) -> None:
    """Fit a classifier to labelled texts or embeddings, and save it."""
    if (labels is None) == (label is None) and not (names and labels is None):
        raise ValueError("pass the labels either as Y or with --label COLUMN; with --names they may be left out")
    of_simplex = _given(unlabelled=unlabelled, names=names, ridge=ridge, landmarks=landmarks, no_balanced=no_balanced)
    of_eszsl = _given(feature_ridge=feature_ridge, attribute_ridge=attribute_ridge, prior=prior, tune=tune)
    implying = [*of_simplex, *_given(text=text)]
    chosen = method or (Method.simplex if implying else Method.eszsl)
    unused = [*of_simplex] * (chosen is not Method.simplex) + [*of_eszsl] * (chosen is not Method.eszsl)
    if unused := unused + ["signatures"] * (chosen is Method.means and bool(signatures)):
        why = "" if method else f", which --{implying[0].replace('_', '-')} implies,"
        raise ValueError(
            f"--method {chosen}{why} has no use for --{unused[0].replace('_', '-')}; leave one of them out"
        )
    if names and signatures:
        raise ValueError("pass --names or --signatures, not both")
    if objective and not tune:
        raise ValueError("--objective is what --tune aims for; add --tune")
    if (tune or prior) and not signatures:
        raise ValueError(f"{'--tune' if tune else '--prior'} needs --signatures")
    settings = _given(feature_ridge=feature_ridge, attribute_ridge=attribute_ridge, prior=prior and prior.value)
    if chosen is Method.simplex and implying:
        settings = _given(ridge=_as_ridge("auto" if ridge is None else ridge), landmarks=landmarks)
        settings["balanced"] = not no_balanced
    _check_output(output, (".npz",), features, labels, signatures)
    from ._fit import run

    rows = _rows(features, labels, label, id_column, header, separator, columns, text, encoder, device)
    tuned_for = (objective or Objective.zsl).value if tune else None
    options = FitOptions(rows, output, chosen.value, signatures, names, settings, unlabelled, tuned_for)
    run_on_device(device, partial(run, options))
    if not (method or implying or signatures):
        say("note", "this model is linear ESZSL; --method simplex is usually more accurate")


@app.command(
    epilog=_examples(
        "score new.csv --text body --model model.npz -o out.csv",
        "score new.parquet --model model.npz --id ticket --probabilities --reject 0.05 -o out.parquet",
        "score X.npy -o out.csv",
        "score X.npy --model model.npz --top 5 --classes zebra,whale -o out.csv",
        "score images.parquet:embedding --prototypes texts.safetensors -o out.npz",
    )
)
def score(
    features: Features,
    output: Annotated[Path, output_option(".csv, .parquet, .jsonl or .npz")],
    model: Annotated[Path | None, file_option("A saved model.")] = None,
    prototypes: Annotated[str | None, file_option("A vector for each class, scored by inner product.")] = None,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="How many classes to list for each row. Default: 1, or every tag.")
    ] = None,
    classes: Annotated[
        list[str] | None, Option(metavar="A,B,...", help="Choose among these labels only. May be repeated.")
    ] = None,
    id_column: IdColumn = None,
    text: TextColumn = None,
    encoder: EncoderName = None,
    columns: FeatureColumns = None,
    header: HasHeader = None,
    separator: Separator = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add each label's probability.")] = False,
    reject: Annotated[
        float | None, Option(metavar="LEVEL", help="Give no label to rows less familiar than this, such as 0.05.")
    ] = None,
    device: OnDevice = Device.auto,
) -> None:
    """Rank each row's classes by a model, by prototypes, or by the simplex."""
    if model and prototypes:
        raise ValueError("pass --model or --prototypes, not both")
    if text is not None and not (model or prototypes):
        raise ValueError("--text needs a --model, or --prototypes from the same encoder")
    if reject is not None and not 0 <= reject <= 1:
        raise ValueError(f"--reject must be between 0 and 1, such as 0.05, got {reject}")
    _check_output(output, (".parquet", ".jsonl", ".csv", ".npz"), features, model, prototypes)
    from ._score import run

    rows = _rows(features, None, None, id_column, header, separator, columns, text, encoder, device)
    options = ScoreOptions(rows, output, model, prototypes, top, classes, probabilities=probabilities, reject=reject)
    run_on_device(device, partial(run, options))


@app.command(
    epilog=_examples(
        "evaluate test.csv --text body --label intent --model model.npz",
        "evaluate xlsa17/data/AWA2 --plot awa2.png",
        "evaluate X.npy y.npy --model m.npz --json",
    )
)
def evaluate(
    source: Annotated[str, Argument(metavar="FOLDER|X", help="An xlsa17 folder, or test embeddings or texts.")],
    labels: LabelFile = None,
    label: LabelColumn = None,
    id_column: IdColumn = None,
    text: TextColumn = None,
    encoder: EncoderName = None,
    columns: FeatureColumns = None,
    header: HasHeader = None,
    separator: Separator = None,
    model: Annotated[Path | None, file_option("The saved model to test on X and Y.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with fractions, instead of a table.")] = False,
    plot: Annotated[
        Path | None, file_option("Draw the seen-unseen curve and the ridge grid: .png, .svg or .pdf.")
    ] = None,
    device: OnDevice = Device.auto,
) -> None:
    """Measure a model on a test set, or ESZSL on an xlsa17 benchmark."""
    given = (labels is not None) + (label is not None)
    if given != (model is not None) or (not model and (Path(source).is_file() or text or columns)):
        raise ValueError("pass an xlsa17 folder alone, or X and Y with --model; --label COLUMN takes the place of Y")
    if plot:
        _check_output(plot, (".png", ".svg", ".pdf"))
    from ._evaluate import run

    rows = _rows(source, labels, label, id_column, header, separator, columns, text, encoder, device)
    run_on_device(device, partial(run, EvaluateOptions(rows, model, as_json, plot)))


@app.command(epilog=_examples("suspects pool.parquet labels.csv --model model.npz -o suspects.csv"))
def suspects(
    features: Features,
    model: Annotated[Path, file_option("The simplex model that was fitted to X and Y.")],
    output: Annotated[Path, output_option(".csv")],
    labels: LabelFile = None,
    label: LabelColumn = None,
    id_column: IdColumn = None,
    text: ShownText = None,
    encoder: EncoderName = None,
    columns: FeatureColumns = None,
    header: HasHeader = None,
    separator: Separator = None,
    device: OnDevice = Device.auto,
) -> None:
    """Write the labelled rows as a sheet to correct, the most doubtful first."""
    if labels is not None and label is not None:
        raise ValueError("pass the labels either as Y or with --label COLUMN")
    _check_output(output, (".csv",), features)
    from ._suspects import run

    rows = _rows(features, labels, label, id_column, header, separator, columns, text, encoder, device, True)
    run_on_device(device, partial(run, rows, model, output))


@app.command(epilog=_examples("export model.npz -o model.onnx"))
def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="A saved model.")],
    output: Annotated[Path, output_option(".onnx")],
    familiarity: Annotated[bool, Option("--familiarity", help="Add the output that rejects unknown rows.")] = False,
) -> None:
    """Write a model as an ONNX graph that takes embeddings, to serve it without this package."""
    _check_output(output, (".onnx",), model)
    from ._export import run

    run(model, output, familiarity)


@app.command(epilog=_examples("prototypes --classes 100 -o prototypes100.npy"))
def prototypes(
    classes: Annotated[int, Option(min=2, help="The number of classes.")],
    output: Annotated[Path, output_option(".npy")],
) -> None:
    """Write the simplex as a float32 matrix, (classes, classes - 1)."""
    _check_output(output, (".npy",))
    require_destination(output, 4 * classes * (classes - 1))
    matrix = create_prototypes(classes)
    with replacing(output) as file:
        np.save(file, matrix)


@app.command(epilog=_examples("demo"))
def demo() -> None:
    """Show what the package does, on data that needs no download."""
    from ._demo import run

    run_on_device("auto", lambda like: run(namespace(like)))


def _rows(
    features: str,
    labels: str | None,
    label: str | None,
    id_column: str | None,
    header: bool | None,
    separator: str | None,
    columns: list[str] | None,
    text: str | None,
    encoder: str | None,
    device: Device,
    prefers_vectors: bool = False,
) -> RowOptions:
    if text is not None and columns and not prefers_vectors:
        raise ValueError("pass --text or --features, not both")
    on = "cpu" if device is Device.cpu else "auto"  # CuPy may have a GPU where torch has none
    return RowOptions(
        features, labels, label, id_column, header, separator, columns or (), text, encoder, on, prefers_vectors
    )


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value is not False}


def _as_ridge(text: str) -> float | str:
    with suppress(ValueError):
        if text == "auto" or 0 < float(text) < math.inf:
            return text if text == "auto" else float(text)
    raise ValueError(f"--ridge must be a positive number or auto, got {text!r}")


def _check_output(path: Path, suffixes: tuple[str, ...], *inputs: str | Path | None) -> None:
    if path.suffix.lower() not in suffixes:
        endings = ", ".join(suffixes[:-1]) + " or " * (len(suffixes) > 1) + suffixes[-1]
        raise ValueError(f"cannot write {path}: its name must end with {endings}")
    read = [Source.parse(str(source)).path.resolve() for source in inputs if source]
    if path.resolve() in read:
        raise ValueError(f"{path} is also an input; choose another output")
    if set(path.resolve().parents) & set(read) and suffix_of(path) in TABLES:
        raise ValueError(f"{path} would become a shard of the input folder; write it elsewhere")
    require_destination(path)
