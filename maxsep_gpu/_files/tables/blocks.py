"""A text file in blocks of whole lines, so that its size does not matter and an error can name its line.

Whatever the file's encoding, a block holds UTF-8, which is what Arrow parses.
"""

import codecs
import re
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..formats import PACKED
from ..safety import UnsupportedError, decoding
from . import limits
from .table import Hints

_ZERO_IN_FIRST_LINE = re.compile(rb"[^\r\n\0]*+[\r\n]?\0")
_OPEN_CELL = re.compile(rb'"(?<![^\s;,|]")[^"]*+(?:""[^"]*+)*+\Z')  # a quote that starts a cell, and is not closed


class Block(NamedTuple):
    data: bytes
    first_line: int
    lines: int

    def share(self) -> int:
        """The bytes for each of Arrow's threads to parse, which must be more than a line."""
        return max(len(self.data) // min(pa.cpu_count(), 4), 8 * len(self.data) // self.lines) + 2**16

    def text(self, path: Path, hints: Hints) -> str:
        if self.first_line == 1 and _ZERO_IN_FIRST_LINE.match(self.data):  # UTF-16 can pass for UTF-8, with zeros
            raise _wrong_encoding(path, 1, hints)
        try:
            return self.data.decode()
        except UnicodeDecodeError as error:
            raise _wrong_encoding(path, self.first_line + _count_line_ends(self.data[: error.start]), hints) from None

    def starting_at(self, line: int) -> "Block":
        if (above := line - self.first_line) <= 0:
            return self
        return Block(b"".join(self.data.splitlines(keepends=True)[above:]), line, self.lines - above)


def read_blocks(path: Path, size: int, hints: Hints, first_line: int = 1, quoting: bool = False) -> Iterator[Block]:
    """Blocks of about `size` bytes from `first_line` on. With `quoting`, none ends inside a quoted cell."""
    chunks = _read_bytes(path, size, hints) if hints.encoding is None else map(str.encode, read_text(path, size, hints))
    line, rest = 1, b""
    for chunk, following in pairwise(chain(filter(None, chunks), [b""])):
        if len(rest) + len(chunk) > limits.LONGEST_LINE:
            rest, chunk = b"", rest + chunk
            _require_short_lines(path, chunk, line, quoting)
        end = len(chunk) if not following else _end_of_last_record(chunk, quoting, rest.count(b'"'))
        if not end:
            rest += chunk
            continue
        data, rest = rest + memoryview(chunk)[:end], chunk[end:]
        lines = _count_line_ends(data) + (not data.endswith((b"\r", b"\n")))  # the last line need not end
        if line + lines > first_line:
            yield Block(data, line, lines).starting_at(first_line)
        line += lines


def read_text(path: Path, size: int, hints: Hints) -> Iterator[str]:
    """The file's text in pieces of about `size` bytes, without a byte-order mark."""
    decoder = codecs.getincrementaldecoder(_encoding(hints))()
    line, is_start = 1, True
    try:
        for chunk in _read_bytes(path, size, hints):
            text = decoder.decode(chunk)
            yield text.removeprefix("\ufeff") if is_start else text
            line, is_start = line + text.count("\n"), False
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        raise _wrong_encoding(path, line, hints) from None


def positions_of(character: str, data: bytes) -> np.ndarray:
    return np.flatnonzero(np.frombuffer(data, np.uint8) == ord(character))


def _read_bytes(path: Path, size: int, hints: Hints) -> Iterator[bytes]:
    """The file's bytes, unpacked if it is compressed, without UTF-8's byte-order mark."""
    codec, is_utf8 = PACKED.get(path.suffix.lower()), _encoding(hints).startswith("utf-8")
    with (
        decoding(path, f"a {codec} file") if codec else nullcontext(),
        pa.input_stream(path, codec) if codec else path.open("rb") as file,
    ):
        chunk = file.read(size)
        if chunk.startswith(codecs.BOM_UTF8) and not is_utf8:
            raise UnsupportedError(
                f"{path} starts with the mark of UTF-8, so it is not {hints.encoding} text; pass utf-8 to "
                f"{hints.encoding_flag}"
            )
        yield chunk.removeprefix(codecs.BOM_UTF8)
        while chunk := file.read(size):
            yield chunk


def _encoding(hints: Hints) -> str:
    """Python's own name for the encoding."""
    try:
        "\n".encode(hints.encoding or "utf-8")  # this also refuses codecs that are not for text, such as zip
    except (LookupError, UnicodeError):
        raise ValueError(
            f"{hints.encoding!r} is not a known encoding; pass one such as cp1252 or utf-16 to {hints.encoding_flag}"
        ) from None
    return codecs.lookup(hints.encoding or "utf-8").name


def _wrong_encoding(path: Path, line: int, hints: Hints) -> ValueError:
    return ValueError(
        f"{path} is not {hints.encoding or 'UTF-8'} text (line {line}); name its encoding, such as cp1252 or utf-16, "
        f"with {hints.encoding_flag}"
    )


def _require_short_lines(path: Path, data: bytes, line: int, quoting: bool) -> None:
    """Refuse a line, or a quoted cell of several lines, that is longer than the limit. `data` starts on `line`."""
    ends = np.sort(np.concat([[-1, len(data)], positions_of("\n", data), positions_of("\r", data)]))
    if (too_long := np.flatnonzero(np.diff(ends) - 1 > limits.LONGEST_LINE)).size:
        raise limits.line_too_long(f"line {line + _count_line_ends(data[: ends[too_long[0]] + 1])} of {path}")
    if quoting and (cell := _OPEN_CELL.search(data)) and len(data) - cell.start() > limits.LONGEST_LINE:
        raise UnsupportedError(
            f"line {line + _count_line_ends(data[: cell.start()])} of {path} opens a quote that is not closed within "
            f"the limit of {limits.LONGEST_LINE >> 20} MiB; shorten its cell, or pass --no-quotes"
        )


def _end_of_last_record(data: bytes, quoting: bool, earlier_quotes: int) -> int:
    """Where the last whole line ends, or 0. With `quoting`, an even number of quotes must come before that place."""
    stop = len(data) - data.endswith(b"\r")  # a line feed may follow in the next chunk
    feed = data.rfind(b"\n", 0, stop)
    end = max(feed, data.rfind(b"\r", feed + 1, stop)) + 1
    if not (quoting and end and (earlier_quotes or b'"' in data)):
        return end
    quotes = positions_of('"', data)
    if (earlier_quotes + np.searchsorted(quotes, end)) % 2 == 0:
        return end
    ends = positions_of(chr(data[end - 1]), data[:end]) + 1
    if (outside_quotes := ends[(earlier_quotes + np.searchsorted(quotes, ends)) % 2 == 0]).size:
        return int(outside_quotes[-1])
    is_stray = len(data) > limits.LONGEST_LINE and not _OPEN_CELL.search(data)  # no partner is left to wait for
    return end if is_stray else 0


def _count_line_ends(data: bytes) -> int:
    codes = np.frombuffer(data, np.uint8)  # NumPy counts several times as fast as bytes.count
    count = np.count_nonzero(codes == ord("\n"))
    if b"\r" in data:
        count += np.count_nonzero(codes == ord("\r")) - data.count(b"\r\n")
    return int(count)
