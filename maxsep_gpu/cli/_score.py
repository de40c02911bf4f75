"""`maxsep score`."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._core.arrays import Array, to_numpy
from .._core.rows import naming_rows
from .._estimators.scorer import Scorer
from .._files.labels import as_text, spelt_like
from .._files.results import Ranked, writing_results
from .._files.rows import Rows
from .._files.safety import require_destination
from .._scoring.prototypes import Simplex
from .._solves.signatures import Signatures, as_signatures
from ._devices import chunks_on_device
from ._messages import say
from ._options import ScoreOptions
from ._reading import Reader, require_width

LEAST_BYTES = {".csv": 8, ".jsonl": 36, ".npz": 5, ".parquet": 0}  # of one rank of one row


def run(options: ScoreOptions, like: Array) -> None:
    reader, model = Reader(options.rows, options.prototypes), None
    if options.model:
        model = reader.load_model(options.model, like)
        _check_flags(options, model)
        scorer = model.build_scorer(_chosen_labels(options.classes, model.classes_))
        rows = reader.rows_for(model, options.model)
    else:
        _check_flags(options, model)
        candidates, rows = _open_prototypes_and_rows(reader, options, like)
        scorer = Scorer(*candidates.chosen(_chosen_labels(options.classes, candidates.labels), like))
    has_tags, size, untagged = getattr(model, "multilabel_", False), scorer.labels.size, 0
    if (top := options.top or (size if has_tags else 1)) > size:
        raise ValueError(f"--top must be at most the number of candidate classes, {size}, got {top}")
    lines = (rows.total or 0) * top * (not has_tags)
    require_destination(options.output, lines * LEAST_BYTES[options.output.suffix.lower()])

    rank = _rank_tags if has_tags else partial(_rank, model)
    with writing_results(options.output, scorer.labels) as writer:
        for chunk in chunks_on_device(rows, like, size if has_tags else top):
            with naming_rows(chunk.X, rows.name, chunk.first_row):
                ranked = rank(chunk.X, scorer, top, options)
            writer.write(ranked._replace(ids=chunk.ids))
            untagged += 0 if ranked.holds is None else int(np.count_nonzero(~ranked.holds[:, 0]))
    reader.report()
    if untagged:
        say("note", f"no tag holds for {untagged:,} of {rows.count():,} rows")


def _open_prototypes_and_rows(reader: Reader, options: ScoreOptions, like: Array) -> tuple[Signatures, Rows]:
    """The prototypes of --prototypes, or else the simplex that is as wide as the rows."""
    if not options.prototypes:
        rows = reader.rows()
        return Signatures(np.arange(Simplex.of_width(rows.width).n_classes)), rows
    vectors, columns, encoder = reader.read_classes(options.prototypes, like)
    if options.rows.text is not None and not (encoder or options.rows.encoder):
        raise ValueError(f"{options.prototypes} records no encoder; pass --encoder the one that embedded it")
    candidates, rows = as_signatures(vectors, like), reader.rows(columns, made_by=(encoder, options.prototypes))
    require_width(rows, candidates.width, options.prototypes)
    return candidates, rows


def _chosen_labels(classes: list[str] | None, known: np.ndarray) -> np.ndarray | None:
    """The labels in each --classes. One that is itself a label is not split at its commas."""
    if not classes:
        return None
    whole = set(as_text(known).tolist())
    names = [name for text in classes for name in ([text] if text in whole else map(str.strip, text.split(",")))]
    return spelt_like(np.array(names), known, "in --classes is not a class")


def _check_flags(options: ScoreOptions, model: Any) -> None:
    if (options.probabilities or options.reject is not None) and not hasattr(model, "familiarity"):
        flag = "--probabilities" if options.probabilities else "--reject"
        raise ValueError(f"{flag} needs a --model that was fitted with --method simplex")
    if options.reject is not None and getattr(model, "multilabel_", False):
        raise ValueError(f"{options.model} gives tags, and none to a row that it does not know; leave out --reject")


def _rank_tags(X: Array, scorer: Any, top: int, options: ScoreOptions) -> Ranked:
    """The likeliest tags first. One holds if it is likelier than not."""
    logits, order = map(to_numpy, scorer.best(X, top))
    probabilities = np.exp(-np.logaddexp(0, -logits)) if options.probabilities else None
    return Ranked(logits, order, None, probabilities, holds=logits > 0)


def _rank(model: Any, X: Array, scorer: Any, top: int, options: ScoreOptions) -> Ranked:
    if not options.probabilities and options.reject is None:
        return Ranked(*map(to_numpy, scorer.best(X, top)))
    numbered = replace(scorer, labels=np.arange(scorer.labels.size))  # text would be as long for each row
    assessed = numbered.assess(X, top)
    ranked = Ranked(to_numpy(assessed.scores), to_numpy(assessed.labels))
    if options.probabilities:
        ranked = ranked._replace(probabilities=to_numpy(assessed.probabilities))
    if options.reject is not None:  # familiarity is defined among all classes, whichever were chosen
        model.familiarity(X[:1])  # unlike the scorer, the model says when it has too few rows to reject any
        familiarity = to_numpy(model.familiarity(X) if options.classes else assessed.familiarity)
        ranked = ranked._replace(familiarity=familiarity, rejected=familiarity < options.reject)
    return ranked
