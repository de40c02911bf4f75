"""A text file in blocks of whole lines, so that its size does not matter and an error can name its line."""

import codecs
import io
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..formats import PACKED
from ..safety import decoding

LONGEST_CELL = 2**24  # bytes by which a block is extended to close a quote


class Block(NamedTuple):
    data: bytes
    first_line: int
    lines: int

    def share(self) -> int:
        """The bytes for each of Arrow's threads to parse, which must be more than a line."""
        return max(len(self.data) // min(pa.cpu_count(), 4), 8 * len(self.data) // self.lines) + 2**16

    def text(self, path: Path) -> str:
        try:
            text = self.data.decode("utf-8")
        except UnicodeDecodeError as error:
            line = self.first_line + self.data.count(b"\n", 0, error.start)
            raise ValueError(f"{path} is not UTF-8 text (line {line}); save it as 'CSV UTF-8'") from None
        if "\0" in text:
            raise ValueError(f"{path} holds zero bytes, so it is not UTF-8 text; save it as 'CSV UTF-8'")
        return text


def read_blocks(path: Path, size: int, first_line: int = 1, quoting: bool = False) -> Iterator[Block]:
    """Blocks of about `size` bytes from `first_line` on. With `quoting`, none ends inside a quoted cell."""
    codec, line = PACKED.get(path.suffix.lower()), 1
    with (
        decoding(path, f"a {codec} file") if codec else nullcontext(),
        io.BufferedReader(pa.input_stream(path, codec)) if codec else path.open("rb") as file,
    ):
        if file.peek(3).startswith(codecs.BOM_UTF8):
            file.read(3)
        while data := file.read(size) + file.readline():
            rest, quotes = bytearray(), _count(data, '"') if quoting and b'"' in data else 0
            while quotes % 2 and len(rest) < LONGEST_CELL and (more := file.readline()):
                rest += more
                quotes += more.count(b'"')
            data = data + rest if rest else data
            lines = _count(data, "\n") + (data[-1:] not in b"\r\n")  # the last line need not end
            lines += _count(data, "\r") - data.count(b"\r\n") if b"\r" in data else 0
            if line + lines > first_line:
                if (above := first_line - line) > 0:
                    data, line, lines = b"".join(data.splitlines(keepends=True)[above:]), first_line, lines - above
                yield Block(data, line, lines)
            line += lines


def _count(data: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))  # several times bytes.count's speed
