"""Picking and fitting again in the background, always from the latest answers. Nothing here makes the person wait."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from .exchange import Advice, Answers, Measures
from .worker import Worker, WorkerError

LONGEST_REST = 3.0  # seconds


class Adviser:
    """Other threads may read its public attributes, which are replaced and never changed."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self._news = worker, threading.Condition()
        self._answers, self._is_stopped = Answers(), False
        self.advice, self.measures = Advice(), Measures()
        self.picking_failure: str | None = None
        self.fitting_failure: str | None = None

    def start(self) -> None:
        """Wait for the first picks, and go on in the background."""
        self.advice = self._worker.picking.call("advise", self._answers)
        threading.Thread(target=self._keep_picking, args=(self._answers,), daemon=True).start()
        threading.Thread(target=self._keep_fitting, daemon=True).start()

    def stop(self) -> None:
        with self._news:
            self._is_stopped = True
            self._news.notify_all()
        self._worker.stop()

    def update(self, answers: Answers) -> None:
        with self._news:
            self._answers = answers
            self._news.notify_all()

    def save(self, answers: Answers, path: Path) -> None:
        self._worker.fitting.call("save", answers, path)

    def _keep_picking(self, answers: Answers) -> None:
        while self._wait_while(answers.picks_like):
            answers, start = self._answers, time.monotonic()
            try:
                self.advice, self.picking_failure = self._worker.picking.call("advise", answers), None
            except WorkerError as error:
                self.picking_failure = f"No rows can be picked: {error}."
            _rest_after(start)

    def _keep_fitting(self) -> None:
        answers = Answers()
        while self._wait_while(answers.fits_like):
            answers, start = self._answers, time.monotonic()
            try:
                self.measures, self.fitting_failure = self._worker.fitting.call("measure", answers), None
                while self.measures.gap is not None and answers.fits_like(self._answers):
                    earlier = self._worker.fitting.call("look_back", answers, self.measures.gap)
                    self.measures = self.measures._replace(curve=earlier.curve, gap=earlier.gap)
            except WorkerError as error:
                self.fitting_failure = f"The model cannot be fitted: {error}."
            _rest_after(start)

    def _wait_while(self, is_known: Callable[[Answers], bool]) -> bool:
        """Wait for answers that are new, and tell whether to go on."""
        with self._news:
            self._news.wait_for(lambda: self._is_stopped or not is_known(self._answers))
        return not self._is_stopped


def _rest_after(start: float) -> None:
    """Rest for as long as the work took, so that an hour of labelling does not keep every core busy throughout."""
    time.sleep(min(time.monotonic() - start, LONGEST_REST))
