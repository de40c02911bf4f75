"""`maxsep score`."""

from typing import Any

import numpy as np

from .._core.arrays import Array, to_numpy
from .._core.labels import positions
from .._core.rows import naming_rows
from .._estimators.scorer import Scorer
from .._files.inputs import Inputs
from .._files.labels import as_text, spelt_like
from .._files.results import Ranked, writing_results
from .._files.rows import Rows
from .._files.safety import require_destination
from .._scoring.prototypes import Simplex
from .._solves.signatures import Signatures, as_signatures
from ._devices import chunks_on_device
from ._options import ScoreOptions
from ._reading import open_model_and_rows, open_rows, report, require_width

LEAST_BYTES = {".csv": 8, ".jsonl": 36, ".npz": 5, ".parquet": 0}  # of one rank of one row


def run(options: ScoreOptions, like: Array) -> None:
    inputs = Inputs(options.rows.header, [options.rows.features, options.prototypes])
    model = None
    if options.model:
        model, rows = open_model_and_rows(options.model, inputs, options.rows, like)
        scorer = model.build_scorer(_chosen_labels(options.classes, model.classes_))
    else:
        candidates, rows = _open_prototypes_and_rows(inputs, options, like)
        scorer = Scorer(*candidates.chosen(_chosen_labels(options.classes, candidates.labels), like))
    _check(options, model, scorer, rows)

    with writing_results(options.output, scorer.labels) as writer:
        for chunk in chunks_on_device(rows, like, options.top):
            with naming_rows(chunk.X, rows.name, chunk.first_row):
                ranked = _rank(chunk.X, model, scorer, options)
            writer.write(ranked._replace(ids=chunk.ids))
    report(inputs)


def _open_prototypes_and_rows(inputs: Inputs, options: ScoreOptions, like: Array) -> tuple[Signatures, Rows]:
    """The prototypes of --prototypes, or else the simplex that is as wide as the rows."""
    if not options.prototypes:
        rows = open_rows(inputs, options.rows)
        return Signatures(np.arange(Simplex.of_width(rows.width).n_classes)), rows
    vectors, columns = inputs.read_classes(options.prototypes, like)
    candidates, rows = as_signatures(vectors, like), open_rows(inputs, options.rows, columns)
    require_width(rows, candidates.width, options.prototypes)
    return candidates, rows


def _chosen_labels(classes: list[str] | None, known: np.ndarray) -> np.ndarray | None:
    """The labels in each --classes. One that is itself a label is not split at its commas."""
    if not classes:
        return None
    whole = set(as_text(known).tolist())
    names = [name for text in classes for name in ([text] if text in whole else map(str.strip, text.split(",")))]
    return spelt_like(np.array(names), known, "in --classes is not a class")


def _check(options: ScoreOptions, model: Any, scorer: Scorer, rows: Rows) -> None:
    if options.top > scorer.labels.size:
        raise ValueError(
            f"--top must be at most the number of candidate classes, {scorer.labels.size}, got {options.top}"
        )
    if (options.probabilities or options.reject is not None) and not hasattr(model, "familiarity"):
        flag = "--probabilities" if options.probabilities else "--reject"
        raise ValueError(f"{flag} needs a --model that was fitted with --method simplex")
    require_destination(options.output, (rows.total or 0) * options.top * LEAST_BYTES[options.output.suffix.lower()])


def _rank(X: Array, model: Any, scorer: Any, options: ScoreOptions) -> Ranked:
    if not options.probabilities and options.reject is None:
        return Ranked(*map(to_numpy, scorer.best(X, options.top)))
    assessed, order = scorer.assess(X, options.top), np.argsort(scorer.labels)
    labels = to_numpy(assessed.labels)
    ranked = Ranked(
        to_numpy(assessed.scores), order[positions(labels.ravel(), scorer.labels[order])].reshape(labels.shape)
    )
    if options.probabilities:
        ranked = ranked._replace(probabilities=to_numpy(assessed.probabilities))
    if options.reject is not None:  # familiarity is defined among all classes, whichever were chosen
        familiarity = to_numpy(
            model.familiarity(X) if options.classes or assessed.familiarity is None else assessed.familiarity
        )
        ranked = ranked._replace(familiarity=familiarity, rejected=familiarity < options.reject)
    return ranked
