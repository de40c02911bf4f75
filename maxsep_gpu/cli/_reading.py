"""What the commands share in reading: the rows and labels that the options describe, a model, and the report."""

import sys
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._core.arrays import Array, namespace
from .._files.inputs import Inputs, Texts
from .._files.labels.classes import Rules
from .._files.labels.reading import Reading
from .._files.labels.spelling import as_text
from .._files.rows import Rows
from .._files.tables.table import Hints
from .._files.texts import TextRows
from ._encoder import CommandEncoder
from ._messages import counted, say
from ._options import RowOptions

HAVE = ("has", "have")


class Reader(Inputs):
    """The files of one command, and its encoder if it has one. `classes` is its file of classes, if any."""

    def __init__(self, options: RowOptions, classes: str | Path | None = None) -> None:
        hints = Hints(
            options.header,
            options.separator,
            quoting=options.quotes,
            encoding=options.encoding,
            worksheet=options.worksheet,
        )
        super().__init__(
            hints, [options.features, options.labels, str(classes) if classes else None], options.label_encoding
        )
        self.options = options
        device = "cpu" if options.device == "cpu" else "auto"  # CuPy may have a GPU where torch has none
        self.encoder = CommandEncoder(options.encoder, options.layers, device)
        self.notes: list[str] = []  # said once the command has done its work

    def rows(self, expected: Sequence[str] | None = None) -> Rows:
        """The command's rows. `expected` names the columns of features, where a table has names."""
        options = self.options
        texts = None if options.text is None else Texts(options.text, self.encoder, options.prefers_vectors)
        if self.encoder.weights is not None:  # a table's stored embeddings are not those of a trained encoder
            texts = Texts(options.text, self.encoder)
        rows = self.open_rows(
            options.features,
            options.label_source,
            id_column=options.id_column,
            columns=options.columns,
            texts=texts,
            expected=expected,
        )
        self.encoder.accept(rows.encoder, rows.name)
        if options.encoder and not isinstance(rows, TextRows):
            self.encoder.expect_width(rows.width, rows.name)
        if rows.empty.size:
            first = rows.locate(int(rows.empty[0]))
            self.notes.append(f"{counted(rows.empty.size, 'row', HAVE)} an empty text, and no label (first: {first})")
        return rows

    def labels(self, rows: Rows, known: Sequence[Any] = (), tags: bool | None = None) -> Reading | None:
        """The labels that the options name, if any. Those that are `known` classes get their spelling."""
        return self._labels(rows, Rules(known, None, self.options.exact_labels, tags))

    def labels_for(self, model: Any, rows: Rows) -> Reading | None:
        """As `labels`, with the model's classes and its markers of rows without a label."""
        gaps = (*(getattr(model, "markers_", None) or ()), -1)  # a class of the model is never a gap
        known, has_tags = as_text(model.classes_).tolist(), getattr(model, "multilabel_", False)
        return self._labels(rows, Rules(known, gaps, self.options.exact_labels, has_tags))

    def embed_names(self, path: Path, rows: Rows) -> dict[Any, np.ndarray]:
        """The embedding of each class's name or description, in the space of `rows`."""
        if not self.has_encoder(rows):
            raise ValueError(f"{rows.name} records no encoder for --names; pass --encoder the one that embedded it")
        names = self.read_names(path)
        if (width := self.encoder.width) != rows.width:
            raise ValueError(
                f"{rows.name} has {rows.width} features a row, but {self.encoder.record.name} gives {width}; pass "
                "--encoder the one that embedded it"
            )
        return dict(zip(names.labels.tolist(), self.encoder.encode(names.texts).astype(float), strict=True))

    def load_model(self, path: Path, like: Array, *, untrained: bool = False) -> Any:
        """The estimator that takes rows. The command's encoder becomes the one that the model records."""
        from .._files.model import load  # scikit-learn takes a second to import, and only models need it

        return self.encoder.take_from(load(path, xp=namespace(like)), path, untrained=untrained)

    def rows_for(self, model: Any, path: Path) -> Rows:
        """Rows whose columns and encoder are the model's."""
        takes_texts = hasattr(model, "encoder_")
        self.encoder.expect_width(model.n_features_in_, f"the training set of {path}")
        names = getattr(model, "feature_names_in_", None)
        rows = self.rows(None if names is None else names.tolist())
        if isinstance(rows, TextRows) and not self.encoder.is_known:
            raise ValueError(f"{path} records no encoder; pass --encoder the one that embedded its training set")
        require_width(rows, model.n_features_in_, str(path), takes_texts)
        return rows

    def has_encoder(self, rows: Rows) -> bool:
        return self.encoder.is_known or isinstance(rows, TextRows)

    def recorded(self, rows: Rows) -> dict[str, Any]:
        """The attributes by which a model that was fitted to `rows` knows their columns and their encoder."""
        attributes = SimpleNamespace()
        self.record(attributes, rows)
        return vars(attributes)

    def record(self, model: Any, rows: Rows) -> None:
        if rows.names:
            model.feature_names_in_ = np.array(rows.names, object)
        if self.has_encoder(rows):
            self.encoder.record.attach_to(model)

    def note_unlabelled(self, rows: Rows, reading: Reading, remedy: str = "") -> None:
        """Count the rows that were left out for want of a label. Those with an empty text have their own note."""
        if left_out := np.count_nonzero(~reading.labels.is_labelled) - rows.empty.size:
            self.notes.append(
                f"{counted(left_out, 'row', HAVE)} no label, and {'was' if left_out == 1 else 'were'} left out{remedy}"
            )

    def report(self) -> None:
        """Say on stderr how each table was read."""
        for line in self.reports():
            print("read", *line.split(), file=sys.stderr)
        self.encoder.report()
        for note in self.notes:
            say("note", note)

    def _labels(self, rows: Rows, rules: Rules) -> Reading | None:
        if (source := self.options.label_source) is None:
            return None
        if (gap := self.options.gap) is not None:
            rules = rules._replace(gaps=() if gap == "none" else (gap,))
        reading = self.read_labels(source, rows, rules)
        self.notes += reading.labels.notes
        return reading


def require_width(rows: Rows, width: int, other: str, takes_texts: bool = False) -> None:
    if rows.width == width:
        return
    if isinstance(rows, TextRows):
        remedy = "; pass --encoder the one that it was made with"
    elif rows.width == width + 1:
        remedy = "; if a column holds ids or labels, name it with --id"
    else:
        remedy = "; to use texts, pass --text" if takes_texts else ""
    raise ValueError(f"{rows.name} has {rows.width} features a row, but {other} expects a width of {width}{remedy}")
