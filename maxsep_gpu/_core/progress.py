"""Telling the user how far long work has come."""

import sys
import time

LONG_SECONDS = 5


class Progress:
    """Prints one line on stderr for each stage, and for each tenth of a stage that has many steps.

    If `enabled` is None, it starts to print once the work has taken `LONG_SECONDS`.
    """

    def __init__(self, enabled: bool | None = False) -> None:
        self.enabled, self.start = enabled, time.perf_counter()
        self.name, self.done, self.total = "", 0, 1

    def stage(self, name: str, total: int = 1) -> None:
        """Begin a stage of `total` steps."""
        self.name, self.done, self.total = name, 0, total
        self._print(name)

    def advance(self, steps: int) -> None:
        before, self.done = self.done, self.done + steps
        if self.done < self.total and 10 * self.done // self.total > 10 * before // self.total:
            self._print(f"{self.name}: {self.done / self.total:.0%}")

    def _print(self, text: str) -> None:
        seconds = time.perf_counter() - self.start
        if self.enabled or (self.enabled is None and seconds >= LONG_SECONDS):
            print(f"[{seconds:6.1f} s] {text}", file=sys.stderr, flush=True)
