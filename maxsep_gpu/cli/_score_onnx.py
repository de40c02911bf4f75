"""`maxsep score` with an ONNX file that takes texts. Nothing here needs torch."""

import warnings
from pathlib import Path

import numpy as np

from .._files.results import Ranked
from .._files.rows import Chunk
from .._files.texts import BareTexts, TextRows
from .._serving.served import ServedModel
from ._devices import with_progress
from ._options import ScoreOptions
from ._reading import Reader
from ._score import chosen_classes, ranks_to_list, require_reachable, write_results


def run(options: ScoreOptions, path: Path) -> None:
    model = ServedModel(path)
    _check_flags(options, model, path)
    reader = Reader(options.rows)
    texts = reader.rows()
    assert isinstance(texts, TextRows)
    rows = BareTexts(texts)
    columns = chosen_classes(options.classes, model.labels)
    labels = model.labels if columns is None else model.labels[columns]
    top = ranks_to_list(options, labels.size, model.has_tags)

    def rank(chunk: Chunk) -> Ranked:
        is_empty = rows.are_empty(chunk.first_row, len(chunk.X))
        answers = model.answer([text for text, empty in zip(chunk.X, is_empty, strict=True) if not empty], columns)
        scores = _with_empty_rows(answers.scores, is_empty)
        order = np.argsort(-scores, axis=1, kind="stable")[:, :top]
        ranked = Ranked(np.take_along_axis(scores, order, axis=1), order)
        if options.probabilities and answers.probabilities is not None:
            probabilities = _with_empty_rows(answers.probabilities, is_empty)
            ranked = ranked._replace(probabilities=np.take_along_axis(probabilities, order, axis=1))
        if options.reject is not None and answers.familiarity is not None:
            ranked = ranked._replace(familiarity=_with_empty_rows(answers.familiarity, is_empty))
        return ranked

    chunks = with_progress(rows.chunks(), rows, lambda chunk: len(chunk.X))
    write_results(chunks, rank, labels, model.has_tags, reader, rows, options)
    for message in model.warnings():
        warnings.warn(message, stacklevel=2)


def _check_flags(options: ScoreOptions, model: ServedModel, path: Path) -> None:
    if options.rows.text is None:
        raise ValueError(f"{path} takes texts; pass a table with --text COLUMN")
    if options.rows.encoder or options.rows.layers:
        raise ValueError(
            f"{path} holds its own encoder; leave out {'--encoder' if options.rows.encoder else '--layers'}"
        )
    if options.rows.device == "cuda":
        raise ValueError(f"{path} runs on the CPU; leave out --device cuda, or pass the model's .npz file")
    if (options.probabilities or options.reject is not None) and not model.has_probabilities:
        raise ValueError(f"{options.flag_of_simplex()} needs a --model that was fitted with --method simplex")
    if options.reject is None:
        return
    if model.has_tags:
        raise ValueError(f"{path} gives tags, and none to a row that it does not know; leave out --reject")
    if model.least_familiarity is None:
        raise ValueError(f"--reject needs the familiarity, which {path} lacks; export it again with --familiarity")
    require_reachable(options.reject, model.least_familiarity, path)


def _with_empty_rows(answers: np.ndarray, is_empty: np.ndarray) -> np.ndarray:
    """The answers for the rows that have a text, with zeros in the places of the others."""
    spread = np.zeros((is_empty.size, *answers.shape[1:]), answers.dtype)
    spread[~is_empty] = answers
    return spread
