"""Reading a file as a command would, to plain Python values."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

from maxsep_gpu._files.formats import Source
from maxsep_gpu._files.inputs import Inputs
from maxsep_gpu._files.labels.classes import Rules
from maxsep_gpu._files.tables.table import Hints

MATRIX = np.array([[0.5, -1.25], [2, 0], [1.5, 3]], "f4")
CLASSES = {"café": [0.5, -1.25], "blue whale": [2, 0], "007": [1.5, 3]}
TABLE = "class,stripes,size\ncafé,0.5,-1.25\nblue whale,2,0\n007,1.5,3\n"


def write(text, name="t.csv", encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode(encoding))
    return name


def read(features, labels=None, header=None, label=None, **options):
    """The `.X`, `.y`, `.ids`, `.names` and `.report` of a file's rows. A row without a label has None."""
    inputs = Inputs(Hints(header), [features, labels])
    source = Source.parse(labels) if labels else label and Source(Source.parse(features).path, label)
    rows, y = inputs.open_rows(features, source, **options), None
    if source:
        found = inputs.read_labels(source, rows, Rules()).labels
        y = [[*found.values(), None][code] for code in found.codes]
    chunks = list(rows.chunks())
    return SimpleNamespace(
        X=np.concat([chunk.X for chunk in chunks]).tolist(),
        y=y,
        ids=None if chunks[0].ids is None else [value for chunk in chunks for value in chunk.ids.to_pylist()],
        names=rows.names,
        report="\n".join(inputs.reports()),
    )


def labels(text, rows=3, key="", header=None):
    np.save("X.npy", np.zeros((rows, 2)))
    return read("X.npy", write(text, "y.txt") + key, header).y


def classes(name, header=None):
    """A mapping from name to vector, or a list of vectors if the file does not name them."""
    vectors = Inputs(Hints(header), [name]).read_classes(name, np.empty(0)).vectors
    return (
        {name: vector.tolist() for name, vector in vectors.items()} if isinstance(vectors, dict) else vectors.tolist()
    )
