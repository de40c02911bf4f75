"""What the commands share in reading: rows as the options describe them, a model that fits them, and the report."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._core.arrays import Array, namespace
from .._files.inputs import Inputs, Texts
from .._files.rows import Rows
from .._files.texts import TextRows
from ._encoder import TextEncoder
from ._options import RowOptions


class Reader(Inputs):
    """The files of one command, and its encoder if it has one. `classes` is its file of classes, if any."""

    def __init__(self, options: RowOptions, classes: str | Path | None = None) -> None:
        sources = [options.features, options.labels, str(classes) if classes else None]
        super().__init__(options.header, sources, options.separator)
        self.options = options
        self.encoder: TextEncoder | None = None

    def rows(
        self,
        expected: Sequence[str] | None = None,
        gaps: bool | None = None,
        made_by: tuple[str | None, str] = (None, ""),
    ) -> Rows:
        """The command's rows. `made_by` holds the encoder that they must be of, and the file that recorded it."""
        options, (recorded, recorder) = self.options, made_by
        encoder = TextEncoder(recorded, options.encoder, options.encoder_device)
        rows = self.open_rows(
            options.features,
            options.labels,
            label=options.label_column,
            id_column=options.id_column,
            columns=options.columns,
            texts=None if options.text is None else Texts(options.text, encoder, options.prefers_vectors),
            expected=expected,
            gaps=gaps,
        )
        if recorded is not None:
            encoder.require_made(rows.encoder, rows.name, recorder)
        elif rows.encoder not in (None, encoder.name):
            encoder = TextEncoder(rows.encoder, options.encoder, options.encoder_device)
        self.encoder = encoder if recorded or rows.encoder or options.encoder else None
        return rows

    def load_model(self, path: Path, like: Array) -> Any:
        from .._files.model import load  # scikit-learn takes a second to import, and only models need it

        return load(path, xp=namespace(like))

    def rows_for(self, model: Any, path: Path, gaps: bool | None = None) -> Rows:
        """Rows whose columns and encoder are the model's."""
        names, recorded = getattr(model, "feature_names_in_", None), getattr(model, "encoder_", None)
        rows = self.rows(None if names is None else names.tolist(), gaps, (recorded, f"the training set of {path}"))
        if isinstance(rows, TextRows) and not (recorded or self.options.encoder):
            raise ValueError(f"{path} records no encoder; pass --encoder the one that embedded its training set")
        require_width(rows, model.n_features_in_, str(path), takes_texts=recorded is not None)
        return rows

    def report(self) -> None:
        """Say on stderr how each table was read."""
        for line in self.reports():
            print("read", *line.split(), file=sys.stderr)
        if self.encoder is not None:
            self.encoder.report()


def require_width(rows: Rows, width: int, other: str, takes_texts: bool = False) -> None:
    if rows.width != width:
        remedy = "; to use texts, pass --text" * takes_texts
        remedy = "; if a column holds ids or labels, name it with --id" if rows.width == width + 1 else remedy
        remedy = "; pass --encoder the one that it was made with" if isinstance(rows, TextRows) else remedy
        raise ValueError(f"{rows.name} has {rows.width} features a row, but {other} expects a width of {width}{remedy}")
