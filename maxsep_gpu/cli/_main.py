"""Running a command line: bad input ends with one line, and a signal leaves no unfinished file."""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ._app import app
from ._messages import say, warnings_as_lines


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """A kill or a closed terminal ends the command as Ctrl-C does, so that an unfinished output is removed."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    before = {number: signal.getsignal(number) for number in numbers}
    for number, handler in before.items():
        if handler is not signal.SIG_IGN:  # nohup asks for that
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command and exit. Bad input ends with one line on stderr and status 1.

    Examples:
        >>> import contextlib, tempfile
        >>> from maxsep_gpu.cli import main
        >>> with tempfile.TemporaryDirectory() as folder, contextlib.suppress(SystemExit):
        ...     main(["prototypes", "--classes", "10", "-o", f"{folder}/simplex.npy"])
    """
    try:
        with _unwinding_on_signals(), warnings_as_lines():
            app(args=arguments, prog_name="maxsep")
    except (ValueError, TypeError, OSError, MemoryError, ImportError) as error:
        if isinstance(error, OSError) and error.filename:
            say("error", f"{error.filename}: {error.strerror}")
        else:
            say("error", error if str(error) else "out of memory")
        sys.exit(1)
