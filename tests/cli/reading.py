"""Reading labels as a command does, without a fit."""

from maxsep_gpu.cli._options import RowOptions
from maxsep_gpu.cli._reading import Reader


def labels_of(features, labels, shown=None, **options):
    """The label of each row, or None."""
    reader = Reader(RowOptions(features, labels, text=shown, prefers_vectors=True, **options))
    found = reader.labels(reader.rows()).labels
    values = [*found.values(), None]
    return [values[code] for code in found.codes]
