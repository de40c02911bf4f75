"""A text file in blocks of whole lines, so that its size does not matter and an error can name its line."""

import codecs
import gzip
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..safety import decoding

LONGEST_CELL = 1000  # lines for which a block is extended to close a quote


class Block(NamedTuple):
    data: bytes
    first_line: int
    lines: int

    def share(self) -> int:
        """The bytes for each of Arrow's threads to parse, which must be more than a line."""
        return max(len(self.data) // min(pa.cpu_count(), 4), 8 * len(self.data) // self.lines) + 2**16


def read_blocks(path: Path, size: int, first_line: int = 1, quoting: bool = False) -> Iterator[Block]:
    """Blocks of about `size` bytes from `first_line` on. With `quoting`, none ends inside a quoted cell."""
    packed = path.suffix.lower() == ".gz"
    with (
        decoding(path, "a gzip file") if packed else nullcontext(),
        (gzip.open if packed else open)(path, "rb") as file,
    ):
        if file.read(3) != codecs.BOM_UTF8:
            file.seek(0)
        line = 1
        while data := file.read(size) + file.readline():
            inside_quotes = quoting and b'"' in data and _count(data, '"') % 2
            if inside_quotes:
                rest: list[bytes] = []
                while inside_quotes and len(rest) < LONGEST_CELL:
                    rest.append(file.readline())
                    inside_quotes = rest[-1].count(b'"') % 2 == 0
                data += b"".join(rest)
            lines = _count_lines(data)
            if line + lines > first_line:
                if (above := first_line - line) > 0:
                    data, line, lines = _without_lines(data, above), first_line, lines - above
                yield Block(data, line, lines)
            line += lines


def decode(path: Path, block: Block) -> str:
    try:
        text = block.data.decode("utf-8")
    except UnicodeDecodeError as error:
        line = block.first_line + block.data.count(b"\n", 0, error.start)
        raise ValueError(f"{path} is not UTF-8 text (line {line}); save it as 'CSV UTF-8'") from None
    if "\0" in text:
        raise ValueError(f"{path} holds zero bytes, so it is not UTF-8 text; save it as 'CSV UTF-8'")
    return text


def _count(data: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))  # several times bytes.count's speed


def _count_lines(data: bytes) -> int:
    """Lines end with LF, CR LF or CR, and the last one need not end."""
    ends = _count(data, "\n") + (data[-1:] not in b"\r\n")
    if b"\r" in data:
        codes = np.frombuffer(data, np.uint8)
        following = np.minimum(np.flatnonzero(codes == ord("\r")) + 1, codes.size - 1)
        ends += int(np.count_nonzero(codes[following] != ord("\n")))
    return ends


def _without_lines(data: bytes, count: int) -> bytes:
    return data[sum(map(len, data.splitlines(keepends=True)[:count])) :]
