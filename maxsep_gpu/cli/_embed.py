"""`maxsep embed`."""

from contextlib import closing
from pathlib import Path

from .._files.texts import TextRows
from ._devices import with_progress
from ._options import RowOptions
from ._reading import Reader


def run(options: RowOptions, output: Path) -> None:
    reader = Reader(options)
    rows = reader.rows()
    assert isinstance(rows, TextRows)
    with closing(rows.write_embedded(output)) as steps:
        done = sum(with_progress(steps, rows, int))
    reader.report()
    print(f"{output}: {done:,} rows of {rows.width:,} features by {reader.encoder.record.name}")
