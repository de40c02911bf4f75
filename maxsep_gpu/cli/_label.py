"""`maxsep label`."""

import threading
import webbrowser
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from .._files.rows import Rows
from .._page.adviser import Adviser
from .._page.pool import Pool
from .._page.refusal import Refusal
from .._page.worker import Worker, WorkerError
from ._devices import all_rows
from ._messages import say
from ._options import RowOptions
from ._reading import Reader

try:
    from .._page.keeper import Keeper
    from .._page.labelling import Labelling, Named
    from .._page.server import Server, listen
except ModuleNotFoundError as error:
    raise ImportError(f"the page needs {error.name}: pip install 'maxsep-gpu[label]'") from error


def run(options: RowOptions, output: Path, names: Path | None, port: int, opens_browser: bool) -> None:
    with ExitStack() as cleanup:
        listener = cleanup.enter_context(listen(port))
        reader = Reader(options, names)
        rows = reader.rows()
        keeper = Keeper(output, rows, reader.label_hints(output), options.exact_labels)
        cleanup.callback(keeper.release)
        reader.notes += keeper.notes
        try:
            keeper.claim()
        except Refusal as refusal:  # the page says so too, and can try again
            say("warning", refusal)

        named = {} if names is None else _read_names(reader, rows, names)
        try:
            adviser = Adviser(_start_worker(reader, rows, keeper.pool, output))
            cleanup.callback(adviser.stop)
            labelling = Labelling(keeper, adviser, named)
            adviser.start()
        except WorkerError as error:
            raise ValueError(f"no rows of {rows.name} can be picked: {error}") from error

        server = Server(labelling, listener)
        print(f"{server.address}\nLabel at this address. Answers are saved in {output}, and Ctrl-C stops.", flush=True)
        if opens_browser:  # a browser in the terminal would not return
            threading.Thread(target=webbrowser.open, args=(server.address,), daemon=True).start()
        server.run()


def _read_names(reader: Reader, rows: Rows, path: Path) -> dict[str, Named]:
    if reader.has_encoder(rows):
        return {str(name): Named(vector) for name, vector in reader.embed_names(path, rows).items()}
    say("note", f"{rows.name} records no encoder, so the model will know the classes of {path} only from their labels")
    return {str(name): Named(None) for name in reader.read_names(path).labels.tolist()}


def _start_worker(reader: Reader, rows: Rows, pool: Pool, output: Path) -> Worker:
    numbers = np.array(list(pool.texts))
    rows.keep(numbers)
    X = np.asarray(all_rows(rows, output).X, np.float32)
    reader.report()
    if len(X) < pool.total:
        say("note", f"the page works on a sample of {len(X):,} of the {pool.total:,} rows")
    say("note", "picking the first rows")
    return Worker(X, numbers, reader.recorded(rows))
