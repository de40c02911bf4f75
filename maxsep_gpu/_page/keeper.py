"""The sheet on disk. A change is either saved whole or not made, and only one server at a time may make one."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .._core.partial_labels import AmbiguousLabelError
from .._files.rows import Rows
from .._files.sheets import BOTH, RANDOM, Sheet, SheetChangedError
from .._files.tables.table import Hints
from .pool import Pool
from .refusal import Refusal


class Keeper:
    """Opens a sheet about some rows, and chooses the pool around it.

    Attributes:
        rows, labels, marks: what the sheet holds for the rows of the pool. Each is replaced, and never changed.
    """

    def __init__(self, path: Path, table: Rows, hints: Hints, exact_labels: bool = False) -> None:
        self.path, self._table, self._hints, self.exact_labels = path, table, hints, exact_labels
        self.pool = Pool(table, self._open(()).rows())
        target = path.resolve()
        # Each save replaces the sheet's file, so a lock on that file would not last.
        self._lock = FileLock(target.with_name(f".{target.name}.lock"), blocking=False, thread_local=False)
        self._take(self._read())

    @property
    def notes(self) -> list[str]:
        """What reading the sheet found, such as spellings that count as one class."""
        return self._sheet.notes

    def id_of(self, row: int) -> str | None:
        return self._sheet.id_of(row)

    def is_random(self, row: int) -> bool:
        return self.marks.get(row) in (RANDOM, BOTH)

    def claim(self) -> None:
        """Become the one server of this sheet, until `release` or the end of the process."""
        try:
            if not self._lock.is_locked:
                self._lock.acquire()
        except Timeout:
            message = f"Another 'maxsep label' is working on {self.path}. Use its page, or stop it and try again."
            raise Refusal(message, "other-server") from None
        except OSError as error:
            raise self._unwritable(error) from error

    def release(self) -> None:
        self._lock.release()

    def refresh(self) -> bool:
        """Read the sheet again if it has changed, and tell whether it had."""
        if not self._sheet.has_changed():
            return False
        try:
            self._take(self._read())
        except (ValueError, OSError) as error:
            raise Refusal(str(error), "unreadable") from error
        return True

    def require_unchanged(self) -> None:
        if self._sheet.has_changed():
            raise self._changed()

    def write(self, labels: Mapping[int, str | None], marks: Mapping[int, str], removed: int | None = None) -> None:
        """Give rows labels, or None for no label; add marks to rows; and remove the line of one row."""
        self.claim()
        try:
            for row, mark in marks.items():
                self._sheet.mark(row, mark)
            for row, label in labels.items():
                self._sheet.set_label(row, label or "")
            if removed is not None:
                self._sheet.remove(removed)
            self._sheet.save()
        except SheetChangedError:
            raise self._changed() from None
        except OSError as error:
            with suppress(ValueError, OSError):
                self._take(self._read())
            raise self._unwritable(error) from error
        self._take(self._sheet)

    def _open(self, among: Iterable[int]) -> Sheet:
        try:
            return Sheet.open(self.path, self._table, among, self._hints, self.exact_labels)
        except AmbiguousLabelError:
            raise ValueError(
                f"-1 in {self.path} could be a class or the mark of a row without a label; give the class a name, "
                "such as 'negative', or empty those cells"
            ) from None

    def _read(self) -> Sheet:
        sheet = self._open(self.pool.texts)
        if sheet.has_tags:
            raise ValueError(
                f"{self.path} holds lists of tags, but the page gives each row one class; fill that sheet in a "
                "spreadsheet, and add rows to it with 'maxsep pick --labelled'"
            )
        if set(sheet.rows()).difference(self.pool.texts, self._table.empty.tolist()):
            raise ValueError(f"{self.path} has gained rows that are not in this page's sample; start the command again")
        return sheet

    def _take(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self.rows = dict.fromkeys(row for row in sheet.rows() if row in self.pool)  # a set, in the sheet's order
        self.labels = {row: label for row, label in sheet.labels(self.exact_labels).items() if row in self.pool}
        self.marks = {row: mark for row, mark in sheet.marks().items() if row in self.pool}

    def _changed(self) -> Refusal:
        message = f"Another program has changed {self.path}, so the page has not written over it."
        return Refusal(f"{message} Load it to go on from what it holds now.", "changed")

    def _unwritable(self, error: OSError) -> Refusal:
        message = f"{self.path}: {error.strerror}. Your last change was not made, and all earlier answers are safe."
        return Refusal(f"{message} Free some space, or close the sheet in other programs, and try again.", "unwritable")
