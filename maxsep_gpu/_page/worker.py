"""A process that holds the `Learner`. In a thread of the server, a fit would hold the GIL while the person waits."""

import multiprocessing
import os
import signal
import threading
import warnings
from multiprocessing.connection import Connection
from typing import Any

NICENESS = 10  # at the lowest priority, any other busy program would stop the picks


class WorkerError(Exception):
    """The library refused a call, or the process has ended."""


class Line:
    """Calls a method of the learner and waits for its result. The calls on one line take turns."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._lock = connection, threading.Lock()

    def call(self, *request: Any) -> Any:
        try:
            with self._lock:
                self._connection.send(request)
                result = self._connection.recv()
        except (EOFError, OSError):
            raise WorkerError("its process has ended, perhaps for lack of memory; start the command again") from None
        if isinstance(result, WorkerError):
            raise result
        return result


class Worker:
    """Takes the arguments of `Learner`. It has two lines, so that picks never wait for a fit."""

    def __init__(self, *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would inherit locks that other threads hold
        ours, theirs = zip(context.Pipe(), context.Pipe(), strict=True)
        self._process = context.Process(target=_serve, args=theirs, daemon=True)
        self._process.start()
        _lower_priority(self._process.pid)
        for connection in theirs:
            connection.close()
        self.picking, self.fitting = map(Line, ours)
        self.picking.call(*arguments)

    def stop(self) -> None:
        self._process.terminate()
        self._process.join()


def _lower_priority(pid: Any) -> None:
    """Let the browser and the server go first. Done at once, this also holds for the threads that BLAS will start."""
    if hasattr(os, "setpriority"):
        os.setpriority(os.PRIO_PROCESS, pid, os.getpriority(os.PRIO_PROCESS, 0) + NICENESS)


def _serve(picking: Connection, fitting: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the server too, which ends this process
    warnings.simplefilter("ignore", UserWarning)  # the first fits are to a handful of labels, and each would warn
    from .learner import Learner  # the server has no use for scikit-learn, which takes a second to import

    try:
        learner = Learner(*picking.recv())
    except Exception as error:
        picking.send(_reported(error))
        return
    picking.send(None)
    threading.Thread(target=_answer_calls, args=(learner, fitting), daemon=True).start()
    _answer_calls(learner, picking)


def _answer_calls(learner: Any, connection: Connection) -> None:
    try:
        while True:
            method, *arguments = connection.recv()
            try:
                result = getattr(learner, method)(*arguments)
            except Exception as error:
                result = _reported(error)
            connection.send(result)
    except (EOFError, OSError):
        os._exit(0)  # the server is gone, and nobody wants what the other line is computing


def _reported(error: Exception) -> WorkerError:
    return WorkerError(str(error) or type(error).__name__)
