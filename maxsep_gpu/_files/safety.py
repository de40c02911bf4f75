"""What every reader and writer promises: a bad file gets one clear error, and a failed write changes nothing."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .._core.checks import TooLargeError


class UnsupportedError(ValueError):
    """A file is sound, but of a type that is not read."""


@contextmanager
def decoding(path: Path, kind: str) -> Iterator[None]:
    """Around the library call that decodes a file. Damaged bytes make those libraries raise errors of every type."""
    with path.open("rb"):  # a missing file or a folder is not damage
        pass
    try:
        yield
    except (UnsupportedError, TooLargeError, ImportError):
        raise
    except Exception as error:
        cause = str(error) or type(error).__name__
        raise ValueError(f"{path} cannot be read as {kind}; it is truncated, damaged or not one: {cause}") from error


def require_destination(path: Path, size: int = 0) -> None:
    """Refuse an output that could not be written, before any work is spent on it."""
    if not path.resolve().parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {path.parent} does not exist")
    if path.exists() and not path.is_file():
        raise ValueError(f"cannot write {path}: it is not a regular file")
    require_space(path.resolve().parent, size, str(path))


def require_space(folder: Path, size: int, what: str) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise TooLargeError(f"{what} needs at least {size / 1e9:,.1f} GB, but its disk has {free / 1e9:,.1f} GB free")


def digest_of(path: Path) -> bytes:
    """What tells whether a file has been saved again. It is empty if there is no such file."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` in one step once it is complete, and otherwise disappears."""
    require_destination(path)
    target = path.resolve()
    draft = target.with_name(f".maxsep-{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.filename not in (None, str(draft)):  # an input that failed while the output was open
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        draft.unlink(missing_ok=True)
