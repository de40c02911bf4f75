"""The commands and their options. Each imports its work when it runs, so that --help answers at once."""

import math
from collections.abc import Callable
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
    OF_LABELS,
    OF_ROWS,
    OF_TEXTS,
    Command,
    EncoderName,
    Features,
    LabelFile,
    ShownText,
    file_option,
    output_option,
    text_option,
    with_row_options,
)
from ._options import EvaluateOptions, FitOptions, RowOptions, ScoreOptions

SHEETS = (".csv", ".xlsx")

app = typer.Typer(
    help="Classify texts or embeddings in closed form. From a table of texts: embed, pick, fit, then score or export."
    "\n\nInput is a table (CSV, Excel, Parquet, JSON, or a folder of them) or an array (.npy, .npz, .safetensors, "
    ".pt). FILE:KEY picks a column or an array.",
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


def command(*examples: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return app.command(cls=Command, epilog="\b\nExamples:\n" + "\n".join(f"  maxsep {line}" for line in examples))


@command("embed tickets.csv --text body -o pool.parquet")
@with_row_options(*OF_TEXTS)
def embed(
    rows: RowOptions,
    features: Annotated[str, Argument(metavar="TABLE", help="A table with a text in each row.")],
    text: Annotated[str, text_option("The column of texts: a name, or a number from 1.")],
    output: Annotated[Path, output_option(".parquet")],
) -> None:
    """Add the embedding of each row's text to a table. Needs the extra 'text'."""
    _check_output(output, (".parquet",), features, kind="embedded table")
    from ._embed import run

    run(rows, output)


@command(
    "pick pool.parquet -n 100 --random 100 -o labels.csv",
    "pick pool.parquet -n 100 --labelled labels.csv -o labels.csv",
    "pick pool.parquet -n 200 --names names.txt -o labels.xlsx",
)
@with_row_options(*OF_ROWS, *OF_LABELS, prefers_vectors=True)
def pick(
    rows: RowOptions,
    features: Features,
    n: Annotated[int, Option("-n", min=0, metavar="N", help="How many rows to pick.")],
    output: Annotated[Path, output_option(".csv or .xlsx")],
    random: Annotated[
        int, Option(min=0, metavar="N", help="How many more to draw at random. They measure the model, and train it.")
    ] = 0,
    labels: Annotated[
        str | None,
        Option("--labelled", metavar="FILE", help="The sheet so far. Its lines are kept, and guide the picking."),
    ] = None,
    names: Annotated[Path | None, file_option("Classes for the drop-down list of an .xlsx sheet, one a line.")] = None,
    text: ShownText = None,
) -> None:
    """Write a sheet of the rows that are most worth labelling."""
    if not (n or random):
        raise ValueError("-n is 0, so there is nothing to pick; pass a larger -n, or --random N")
    _check_output(output, SHEETS, features, names)
    from ._pick import run

    run_on_device(rows.device, partial(run, rows, n, random, names, output))


@command("label pool.parquet -o labels.csv", "label tickets.csv --text body --names names.txt -o labels.csv")
@with_row_options(*OF_ROWS, "exact_labels", "label_encoding", prefers_vectors=True)
def label(
    rows: RowOptions,
    features: Features,
    output: Annotated[Path, output_option(".csv or .xlsx")],
    names: Annotated[Path | None, file_option("A class a line, or a table of label and description.")] = None,
    text: ShownText = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, metavar="N", help="The port to listen on. Default: any free one.")
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the page's address.")] = False,
) -> None:
    """Label rows on a page in your browser, which measures the model as you go. Needs the extra 'label'."""
    _check_output(output, SHEETS, features, names)
    from ._label import run

    run(rows, output, names, port or 0, opens_browser=not no_browser)


@command(
    "fit pool.parquet labels.csv --unlabelled --names names.txt -o model.npz",
    "fit tickets.csv --text body --label intent -o model.npz",
    "fit pool.parquet labels.csv --unlabelled --finetune -o model.npz",
    "fit X.npy y.npy --method eszsl -o model.npz",
    "fit data.npz:x data.npz:y --signatures classes.csv --tune --objective gzsl -o model.npz",
)
@with_row_options("label_column", *OF_ROWS, *OF_LABELS)
def fit(
    rows: RowOptions,
    features: Features,
    output: Annotated[Path, output_option(".npz")],
    labels: LabelFile = None,
    method: Annotated[
        Method | None,
        Option(
            help="simplex is usually the most accurate, eszsl is linear, means is fastest. Default: simplex; but eszsl "
            "with an option of its own, or with --signatures and neither --text nor an option of simplex."
        ),
    ] = None,
    unlabelled: Annotated[
        bool, Option("--unlabelled", help="Of simplex: learn from rows without a label too.")
    ] = False,
    names: Annotated[
        Path | None, file_option("Of simplex: a class a line, or a table of label and description.")
    ] = None,
    ridge: Annotated[
        str | None, Option(metavar="NUMBER|auto", help="Of simplex: larger for noisy labels. Default: auto.")
    ] = None,
    landmarks: Annotated[
        int | None, Option(min=1, help="Of simplex: the most rows that the model holds. Default: 16384.")
    ] = None,
    balanced: Annotated[
        bool | None,
        Option(
            "--balanced/--no-balanced",
            help="Of simplex: treat all classes as equally common, or let larger ones be likelier. Default: between.",
            show_default=False,
        ),
    ] = None,
    finetune: Annotated[
        bool,
        Option(
            "--finetune",
            help="Of simplex: train the encoder on the labels too. It takes a minute or more, and pays where classes "
            "are not topics.",
        ),
    ] = False,
    signatures: Annotated[str | None, file_option("A vector for each seen and unseen class.")] = None,
    feature_ridge: Annotated[float | None, Option(help="Of eszsl. Default: 1, or searched with --tune.")] = None,
    attribute_ridge: Annotated[float | None, Option(help="Of eszsl. Default: 1, or searched with --tune.")] = None,
    prior: Annotated[Prior | None, Option(help="Of eszsl, for signatures in the embeddings' own space.")] = None,
    tune: Annotated[bool, Option("--tune", help="Choose eszsl's ridges on held-out classes.")] = False,
    objective: Annotated[
        Objective | None, Option(help="Tune for unseen classes alone (zsl, the default) or among seen ones (gzsl).")
    ] = None,
) -> None:
    """Fit a classifier to labelled texts or embeddings, and save it."""
    if rows.label_source is None and not names:
        raise ValueError("pass the labels either as Y or with --label COLUMN; with --names they may be left out")
    settings = {
        Method.simplex: _given(ridge=_as_ridge(ridge), landmarks=landmarks, balanced=balanced),
        Method.eszsl: _given(feature_ridge=feature_ridge, attribute_ridge=attribute_ridge, prior=prior and prior.value),
        Method.means: {},
    }
    of_simplex = _flags(settings[Method.simplex])
    of_simplex += _flags(_given(unlabelled=unlabelled or None, names=names, finetune=finetune or None))
    of_eszsl = _flags(settings[Method.eszsl] | _given(tune=tune or None))
    chosen = _choose_method(method, of_simplex, of_eszsl, signatures is not None, rows.text is not None)
    if names and signatures:
        raise ValueError("pass --names or --signatures, not both")
    if finetune and signatures:
        raise ValueError("--finetune changes the features, which --signatures cannot follow; pass --names instead")
    if objective and not tune:
        raise ValueError("--objective is what --tune aims for; add --tune")
    if (tune or prior) and not signatures:
        raise ValueError(f"{'--tune' if tune else '--prior'} needs --signatures")
    _check_output(output, (".npz",), features, labels, signatures, kind="model")
    from ._fit import run

    tuned_for = (objective or Objective.zsl).value if tune else None
    options = FitOptions(
        rows, output, chosen.value, signatures, names, settings[chosen], unlabelled, finetune, tuned_for
    )
    run_on_device(rows.device, partial(run, options))


@command(
    "score new.csv --text body --model model.npz --min-probability 0.9 -o out.csv",
    "score new.csv --text body --model model.onnx -o out.csv",
    "score new.parquet --model model.npz --id ticket --probabilities --reject 0.05 -o out.parquet",
    "score X.npy --model model.npz --top 5 --classes zebra,whale -o out.csv",
    "score images.parquet:embedding --prototypes texts.safetensors -o out.npz",
    "score X.npy -o out.csv",
)
@with_row_options(*OF_ROWS)
def score(
    rows: RowOptions,
    features: Features,
    output: Annotated[Path, output_option(".csv, .parquet, .jsonl or .npz")],
    model: Annotated[Path | None, file_option("A saved model, or an .onnx file from 'export --text'.")] = None,
    prototypes: Annotated[str | None, file_option("A vector for each class, scored by inner product.")] = None,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="How many classes to list for each row. Default: 1, or every tag.")
    ] = None,
    classes: Annotated[
        list[str] | None, Option(metavar="A,B,...", help="Choose among these labels only. May be repeated.")
    ] = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add each label's probability.")] = False,
    min_probability: Annotated[
        float | None, Option(metavar="LEVEL", help="Give no label that is less probable than this, such as 0.9.")
    ] = None,
    reject: Annotated[
        float | None, Option(metavar="LEVEL", help="Give no label to rows less familiar than this, such as 0.05.")
    ] = None,
) -> None:
    """Rank each row's classes by a model, by prototypes, or by the simplex."""
    if model and prototypes:
        raise ValueError("pass --model or --prototypes, not both")
    if rows.text is not None and not (model or prototypes):
        raise ValueError("--text needs a --model, or --prototypes from the same encoder")
    for flag, level, example in (("--reject", reject, 0.05), ("--min-probability", min_probability, 0.9)):
        if level is not None and not 0 <= level <= 1:
            raise ValueError(f"{flag} must be between 0 and 1, such as {example}, got {level}")
    _check_output(output, (".parquet", ".jsonl", ".csv", ".npz"), features, model, prototypes, kind="results")
    probabilities = probabilities or min_probability is not None
    options = ScoreOptions(rows, output, model, prototypes, top, classes, probabilities, reject, min_probability)
    if model and model.suffix.lower() == ".onnx":
        from ._score_onnx import run as run_onnx

        run_onnx(options, model)
        return
    from ._score import run

    run_on_device(rows.device, partial(run, options))


@command(
    "evaluate --model model.npz --plot report.png",
    "evaluate test.csv --text body --label intent --model model.npz",
    "evaluate X.npy y.npy --model m.npz --json",
    "evaluate xlsa17/data/AWA2 --plot awa2.png",
)
@with_row_options("label_column", *OF_ROWS, *OF_LABELS)
def evaluate(
    rows: RowOptions,
    features: Annotated[
        str,
        Argument(
            metavar="[X|FOLDER]",
            help="Test embeddings or texts, or an xlsa17 folder. Default: the random rows of the model's fit.",
            show_default=False,
        ),
    ] = "",
    labels: LabelFile = None,
    model: Annotated[Path | None, file_option("The saved model to measure.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with fractions, instead of text.")] = False,
    plot: Annotated[
        Path | None, file_option("Draw the report, or the seen-unseen curve and the ridge grid: .png, .svg or .pdf.")
    ] = None,
) -> None:
    """Say how good a model is, or measure ESZSL on an xlsa17 benchmark."""
    has_labels = labels is not None or rows.label_column is not None
    reads_a_table = has_labels or rows.text is not None or bool(rows.columns)
    if model and features:
        is_complete = has_labels
    elif model:
        is_complete = not reads_a_table
    else:
        is_complete = bool(features) and not (reads_a_table or Path(features).is_file())
    if not is_complete:
        raise ValueError(
            "pass --model alone, an xlsa17 folder alone, or X and Y with --model; --label COLUMN takes the place of Y"
        )
    if plot:
        _check_output(plot, (".png", ".svg", ".pdf"))
    from ._evaluate import run

    run_on_device(rows.device, partial(run, EvaluateOptions(rows, model, as_json, plot)))


@command("suspects pool.parquet labels.csv --model model.npz -o suspects.csv")
@with_row_options("label_column", *OF_ROWS, *OF_LABELS, prefers_vectors=True)
def suspects(
    rows: RowOptions,
    features: Features,
    model: Annotated[Path, file_option("The simplex model that was fitted to X and Y.")],
    output: Annotated[Path, output_option(".csv or .xlsx")],
    labels: LabelFile = None,
    text: ShownText = None,
) -> None:
    """Write the labelled rows as a sheet to correct, the most doubtful first."""
    _check_output(output, SHEETS, features)
    from ._suspects import run

    run_on_device(rows.device, partial(run, rows, model, output))


@command("export model.npz -o model.onnx", "export model.npz --text --int8 -o model.onnx")
def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="A saved model.")],
    output: Annotated[Path, output_option(".onnx")],
    familiarity: Annotated[bool, Option("--familiarity", help="Add the output that rejects unknown rows.")] = False,
    text: Annotated[bool, Option("--text", help="Put the encoder in the file too, so that it takes texts.")] = False,
    int8: Annotated[
        bool, Option("--int8", help="With --text, store 8-bit weights: a smaller and faster file.")
    ] = False,
    encoder: EncoderName = None,
) -> None:
    """Write a model as an ONNX file that takes embeddings or texts, to serve it without this package."""
    _check_output(output, (".onnx",), model)
    from ._export import run

    run(model, output, familiarity, text, int8, encoder)


@command("prototypes --classes 100 -o prototypes100.npy")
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


@command("demo")
def demo() -> None:
    """Show what the package does, on data that needs no download."""
    from ._demo import run

    run_on_device("auto", lambda like: run(namespace(like)))


def _choose_method(
    named: Method | None, of_simplex: list[str], of_eszsl: list[str], has_signatures: bool, has_texts: bool
) -> Method:
    """The method that was named, or else the one that the other flags mean. Flags of another method are refused."""
    means_eszsl = of_eszsl or (has_signatures and not (has_texts or of_simplex))
    method = named or (Method.eszsl if means_eszsl else Method.simplex)
    unused = {
        Method.simplex: of_eszsl,
        Method.eszsl: of_simplex,
        Method.means: of_simplex + of_eszsl + (["--signatures"] if has_signatures else []),
    }[method]
    if unused:
        why = "" if named else f", which {of_eszsl[0]} implies,"
        raise ValueError(f"--method {method}{why} has no use for {unused[0]}; leave one of them out")
    return method


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _flags(options: dict[str, Any]) -> list[str]:
    return [f"--{'no-' if value is False else ''}{name.replace('_', '-')}" for name, value in options.items()]


def _as_ridge(text: str | None) -> float | str | None:
    if text is None or text == "auto":
        return text
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise ValueError(f"--ridge must be a positive number or auto, got {text!r}")


def _check_output(path: Path, suffixes: tuple[str, ...], *inputs: str | Path | None, kind: str | None = None) -> None:
    """Refuse an output before any work is spent on it. `kind` is the only kind of file that it may replace."""
    if path.suffix.lower() not in suffixes:
        endings = ", ".join(suffixes[:-1]) + " or " * (len(suffixes) > 1) + suffixes[-1]
        raise ValueError(f"cannot write {path}: its name must end with {endings}")
    read = [Source.parse(str(source)).path.resolve() for source in inputs if source]
    if path.resolve() in read:
        raise ValueError(f"{path} is also an input; choose another output")
    if set(path.resolve().parents) & set(read) and suffix_of(path) in TABLES:
        raise ValueError(f"{path} would become a shard of the input folder; write it elsewhere")
    require_destination(path)
    if kind is not None:
        from .._files.guard import require_replaceable

        require_replaceable(path, kind)
