"""`maxsep score`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._core.arrays import Array, to_numpy
from .._core.rows import naming_rows
from .._files.labels.spelling import NOT_FOUND, as_text, find_labels
from .._files.results import Ranked, writing_results
from .._files.rows import Chunk, Rows
from .._files.safety import require_destination
from .._scoring.prototypes import Simplex
from .._solves.signatures import Signatures, as_signatures
from ._devices import chunks_on_device
from ._options import ScoreOptions
from ._reading import Reader, require_width

LEAST_BYTES = {".csv": 8, ".jsonl": 36, ".npz": 5, ".parquet": 0}  # of one rank of one row


def run(options: ScoreOptions, like: Array) -> None:
    reader, model = Reader(options.rows, options.prototypes), None
    if options.model:
        model = reader.load_model(options.model, like)
        _check_flags(options, model)
        columns = chosen_classes(options.classes, model.classes_)
        scorer = model.build_scorer(None if columns is None else model.classes_[columns])
        rows = reader.rows_for(model, options.model)
    else:
        _check_flags(options, model)
        scorer, rows = _open_prototypes_and_rows(reader, options, like)
    has_tags, size = getattr(model, "multilabel_", False), scorer.labels.size
    top = ranks_to_list(options, size, has_tags)

    def rank(chunk: Chunk) -> Ranked:
        with naming_rows(chunk.X, rows.name, chunk.first_row):
            return (
                _rank_tags(chunk.X, scorer, top, options) if has_tags else _rank(model, chunk.X, scorer, top, options)
            )

    lines = 0 if has_tags else (rows.total or 0) * top
    require_destination(options.output, lines * LEAST_BYTES[options.output.suffix.lower()])
    chunks = chunks_on_device(rows, like, size if has_tags else top)
    write_results(chunks, rank, scorer.labels, has_tags, reader, rows, options)


def chosen_classes(classes: list[str] | None, known: np.ndarray) -> np.ndarray | None:
    """The position of each label in --classes. A value that is itself a label is not split at its commas."""
    if not classes:
        return None
    labels = as_text(known).tolist()
    whole = set(labels)
    names = [name for text in classes for name in ([text] if text in whole else map(str.strip, text.split(",")))]
    columns = find_labels(names, labels)
    if NOT_FOUND in columns:
        stray = names[columns.argmin()]
        raise ValueError(f"label {stray} is not one of the {known.size:,} classes, such as {labels[0]}; mend --classes")
    return columns


def ranks_to_list(options: ScoreOptions, candidates: int, has_tags: bool) -> int:
    top = options.top or (candidates if has_tags else 1)
    if top > candidates:
        raise ValueError(f"--top must be at most the number of candidate classes, {candidates}, got {top}")
    return top


def require_reachable(level: float, least: float, model: Path | None) -> None:
    """A row is rejected below the level, so one that no row can fall below would reject nothing, in silence."""
    if 0 < level <= least * (1 + 1e-6):
        raise ValueError(
            f"--reject {level:g} would reject nothing: the lowest familiarity that {model} can give is {least:.3g}; "
            "pass a level above that, or fit more rows"
        )


def write_results(
    chunks: Iterable[Chunk],
    rank: Callable[[Chunk], Ranked],
    labels: np.ndarray,
    has_tags: bool,
    reader: Reader,
    rows: Rows,
    options: ScoreOptions,
) -> None:
    """Rank each chunk, decide which labels to give, and write them."""
    unanswered = 0
    with writing_results(options.output, labels) as writer:
        for chunk in chunks:
            ranked = rank(chunk)._replace(ids=chunk.ids)
            is_empty = rows.are_empty(chunk.first_row, len(ranked.scores))
            ranked = ranked._replace(empty=is_empty if rows.empty.size else None)
            if has_tags:
                holds = _holding_tags(ranked, options) & ~is_empty[:, None]
                ranked = ranked._replace(holds=holds)
                unanswered += int(np.count_nonzero(~holds[:, 0] & ~is_empty))
            elif options.reject is not None or options.min_probability is not None:
                rejected = _rejected(ranked, options)
                ranked = ranked._replace(rejected=rejected)
                unanswered += int(np.count_nonzero(rejected[:, 0] & ~is_empty))
            writer.write(ranked)
    if unanswered:
        outcome = "no tag holds" if has_tags else "no label is given"
        reader.notes.append(f"{outcome} for {unanswered:,} of {rows.count():,} rows")
    reader.report()


def _holding_tags(ranked: Ranked, options: ScoreOptions) -> np.ndarray:
    """By default a tag holds if it is likelier than not."""
    if options.min_probability is None or ranked.probabilities is None:
        return ranked.scores > 0
    return ranked.probabilities >= options.min_probability


def _rejected(ranked: Ranked, options: ScoreOptions) -> np.ndarray:
    rejected = np.zeros(ranked.scores.shape, bool)
    if options.reject is not None and ranked.familiarity is not None:
        rejected |= ranked.familiarity[:, None] < options.reject
    if options.min_probability is not None and ranked.probabilities is not None:
        rejected |= ranked.probabilities < options.min_probability
    return rejected


def _open_prototypes_and_rows(reader: Reader, options: ScoreOptions, like: Array) -> tuple[Any, Rows]:
    """A scorer by the vectors of --prototypes, or else by the simplex that is as wide as the rows."""
    from .._estimators.scorer import Scorer

    if options.prototypes:
        vectors, names, encoder = reader.read_classes(options.prototypes, like)
        if options.rows.text is not None and not (encoder or options.rows.encoder):
            raise ValueError(f"{options.prototypes} records no encoder; pass --encoder the one that embedded it")
        candidates = as_signatures(vectors, like)
        reader.encoder.accept(encoder, options.prototypes)
        reader.encoder.expect_width(candidates.width, options.prototypes)
        rows = reader.rows(names)
        require_width(rows, candidates.width, options.prototypes)
    else:
        rows = reader.rows()
        candidates = Signatures(np.arange(Simplex.of_width(rows.width).n_classes))
    columns = chosen_classes(options.classes, candidates.labels)
    return Scorer(*candidates.chosen(None if columns is None else candidates.labels[columns], like)), rows


def _check_flags(options: ScoreOptions, model: Any) -> None:
    if (options.probabilities or options.reject is not None) and not hasattr(model, "familiarity"):
        raise ValueError(f"{options.flag_of_simplex()} needs a --model that was fitted with --method simplex")
    if options.reject is not None:
        if model.multilabel_:
            raise ValueError(f"{options.model} gives tags, and none to a row that it does not know; leave out --reject")
        require_reachable(options.reject, model.least_familiarity_, options.model)


def _rank_tags(X: Array, scorer: Any, top: int, options: ScoreOptions) -> Ranked:
    logits, order = map(to_numpy, scorer.best(X, top))
    return Ranked(logits, order, probabilities=np.exp(-np.logaddexp(0, -logits)) if options.probabilities else None)


def _rank(model: Any, X: Array, scorer: Any, top: int, options: ScoreOptions) -> Ranked:
    if not options.probabilities and options.reject is None:
        return Ranked(*map(to_numpy, scorer.best(X, top)))
    numbered = replace(scorer, labels=np.arange(scorer.labels.size))  # text would be as long for each row
    assessed = numbered.assess(X, top)
    ranked = Ranked(to_numpy(assessed.scores), to_numpy(assessed.labels))
    if options.probabilities:
        ranked = ranked._replace(probabilities=to_numpy(assessed.probabilities))
    if options.reject is not None:  # familiarity is defined among all classes, whichever were chosen
        familiarity = model.build_scorer().familiarity(X) if options.classes else assessed.familiarity
        ranked = ranked._replace(familiarity=to_numpy(familiarity))
    return ranked
