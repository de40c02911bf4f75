"""The page's requests. Each takes and gives JSON, and one lock makes them take turns at the labelling."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import waitress
from flask import Flask, Response, jsonify, request, send_from_directory
from werkzeug.exceptions import HTTPException

from .._files.guard import require_replaceable
from . import views
from .guards import HOST, guard
from .labelling import Labelling
from .refusal import Refusal
from .views import View
from .worker import WorkerError

MOST_REQUEST_BYTES = 2**16
FILES = Path(__file__).with_name("static")
# Windows takes these from its registry, where a script's may be one that browsers refuse to run.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
STATUSES = {"invalid": 400, "forbidden": 403, "unwritable": 507}  # any other problem is a conflict, 409


def listen(port: int) -> socket.socket:
    """A socket on the loopback address. Port 0 stands for any that is free."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise ValueError(f"cannot listen on port {port} ({error.strerror}); pass another --port, or none") from error


class Server:
    """Serves one labelling at `address`. Only the tab that opened the page last may work on it."""

    def __init__(self, labelling: Labelling, listener: socket.socket) -> None:
        self._labelling, self._listener, self._lock = labelling, listener, threading.Lock()
        self._tab: str | None = None
        self._app = app = Flask(__name__, static_folder=None)
        self.address = guard(app, listener.getsockname()[1])
        app.get("/", defaults={"name": "index.html"})(_file)
        app.get("/<name>", endpoint="file")(_file)
        for action in (self.open, self.answer, self.skip, self.undo, self.rename, self.search, self.save):
            app.post(f"/api/{action.__name__}")(action)
        app.get("/api/rows/<int:row>")(self.row)
        app.get("/api/suspects")(self.suspects)
        app.get("/api/measures")(self.measures)
        app.register_error_handler(Refusal, _refused)
        app.register_error_handler(HTTPException, _failed)

    def run(self) -> None:
        """Serve until the process is interrupted."""
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request has to wait
        waitress.create_server(
            self._app, sockets=[self._listener], threads=8, max_request_body_size=MOST_REQUEST_BYTES
        ).run()

    def open(self) -> View:
        with self._lock:
            self._labelling.resume()
            self._tab = request.headers.get("X-Tab", "")
            return views.state(self._labelling)

    def answer(self) -> View:
        with self._turn() as labelling:
            labelling.answer(self._known(_field("row", int)), _field("label", str))
            return views.state(labelling)

    def skip(self) -> View:
        with self._turn() as labelling:
            labelling.skip(_field("row", int))
            return views.state(labelling)

    def undo(self) -> View:
        with self._turn() as labelling:
            step = labelling.undo()
            return views.state(labelling) | {"undone": views.undone(step)}

    def rename(self) -> View:
        with self._turn() as labelling:
            labelling.rename(_field("old", str), _field("new", str))
            return views.state(labelling)

    def search(self) -> View:
        with self._turn() as labelling:
            return views.found(labelling, _field("words", str))

    def row(self, row: int) -> View:
        with self._turn() as labelling:
            return views.card(labelling, self._known(row))

    def suspects(self) -> View:
        with self._turn() as labelling:
            return {"rows": list(labelling.suspects())}

    def measures(self) -> View:
        with self._turn() as labelling:
            labelling.keeper.require_unchanged()
            return views.measures(labelling)

    def save(self) -> View:
        with self._turn() as labelling:
            path = _model_path(labelling.keeper.path, _field("name", str), _field("replace", bool))
            answers = labelling.answers()
        if len(answers.classes()) < 2:
            raise Refusal("A model needs two classes. Label some more rows first.")
        try:
            labelling.adviser.save(answers, path)  # outside the lock, so that the labelling goes on meanwhile
        except WorkerError as error:
            raise Refusal(f"The model was not saved: {error}.", "unsaved") from error
        return {"path": str(path), "labels": len(answers.labels)}

    @contextmanager
    def _turn(self) -> Iterator[Labelling]:
        with self._lock:
            if request.headers.get("X-Tab", "") != self._tab:
                raise Refusal("Only one tab can label at a time. All your answers are in the sheet.", "other-tab")
            yield self._labelling

    def _known(self, row: int) -> int:
        if row not in self._labelling.pool:
            raise Refusal(f"Row {row} is not among the rows of this page.")
        return row


def _file(name: str) -> Response:
    return send_from_directory(FILES, name, mimetype=MEDIA_TYPES.get(Path(name).suffix))


def _field(name: str, kind: type) -> Any:
    try:
        body = request.get_json()
    except RecursionError:
        body = None
    if not isinstance(body, dict) or type(body.get(name)) is not kind:
        raise Refusal(f"The request must be a JSON object whose '{name}' is of the type {kind.__name__}.")
    return body[name]


def _model_path(sheet: Path, name: str, replace: bool) -> Path:
    """The page may write only a model file beside the sheet."""
    if not name.isprintable() or Path(name).name != name or Path(name).suffix.lower() != ".npz":
        raise Refusal("Give a file name that ends with .npz, without a folder.")
    path = sheet.with_name(name)
    try:
        require_replaceable(path, "model")
    except (ValueError, OSError) as error:
        raise Refusal(str(error)) from error
    if path.exists() and not replace:
        raise Refusal(f"{path} exists. Replace it, or give another name.", "exists")
    return path


def _refused(refusal: Refusal) -> tuple[Response, int]:
    status = STATUSES.get(refusal.problem, 409)
    if not request.path.startswith("/api/"):  # a person reads this one
        return Response(str(refusal), mimetype="text/plain"), status
    return jsonify(problem=refusal.problem, message=str(refusal)), status


def _failed(error: HTTPException) -> tuple[Response, int]:
    return jsonify(problem="failed", message=error.description), error.code or 500
