"""A JSON file in blocks that have one object on each line, whether it holds such lines or one array."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from . import limits
from .blocks import Block, positions_of, read_blocks, read_text
from .table import Hints

_SPACE = re.compile(r"\s*")
_AFTER_ITEM = re.compile(r"\s*([,\]])")
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?')


class JsonFile:
    """The items of an array are numbered from 1, as lines are. One that is no object becomes the field `value`."""

    def __init__(self, path: Path, hints: Hints) -> None:
        self.path, self.hints = path, hints
        start = next(filter(None, map(str.lstrip, read_text(path, 2**16, hints))), "")
        self.is_array = start.startswith("[")

    def place(self, number: int) -> str:
        return f"{'item' if self.is_array else 'line'} {number} of {self.path}"

    def blocks(self, size: int) -> Iterator[Block]:
        for block in self._array_blocks(size) if self.is_array else read_blocks(self.path, size, self.hints):
            self._require_shallow(block)
            yield block

    def _array_blocks(self, size: int) -> Iterator[Block]:
        number, text, has_started, has_ended = 1, "", False, False
        for piece in read_text(self.path, size, self.hints):
            text += piece
            if not has_started and (text := text.lstrip()):
                text, has_started = text[1:], True
            if number == 1 and not has_ended and text.lstrip().startswith("]"):
                text, has_ended = text.lstrip()[1:], True
            if not has_ended:
                lines, text, has_ended = self._split_items(text, number)
                if lines:
                    yield Block("\n".join(lines).encode(), number, len(lines))
                number += len(lines)
            if has_ended and (text := text.strip()):
                raise ValueError(
                    f"{self.path} goes on after the end of its array; save one array, or an object on each line, such "
                    'as {"embedding": [0.1, 0.2]}'
                )
        if not has_ended:
            raise ValueError(f"{self.place(number)} is not valid JSON, or the file was cut short; mend it")

    def _split_items(self, text: str, number: int) -> tuple[list[str], str, bool]:
        """The whole items at the start of `text`, each as a line; the text after them; and whether the array ended."""
        lines: list[str] = []
        decoder, at, has_ended = json.JSONDecoder(), 0, False
        while not has_ended:
            start = _SPACE.match(text, at).end()  # type: ignore[union-attr]
            try:
                _, end = decoder.raw_decode(text, start)
            except RecursionError:
                raise limits.nested_too_deeply(self.place(number + len(lines))) from None
            except ValueError:  # the rest of the item may be in the next piece
                break
            if end - start > limits.LONGEST_LINE or not (after := _AFTER_ITEM.match(text, end)):
                break
            item = text[start:end].replace("\n", " ").replace("\r", " ")
            lines.append(item if item.startswith("{") else f'{{"value": {item}}}')
            at, has_ended = after.end(), after[1] == "]"
        if not has_ended and len(text) - at > limits.LONGEST_LINE:
            raise limits.line_too_long(f"{self.place(number + len(lines))} is not valid JSON, or")
        return lines, text[at:], has_ended

    def _require_shallow(self, block: Block) -> None:
        """Parsers recurse, so depth is checked before they run. Only a line with many brackets needs a close look."""
        starts = np.concat([[0], positions_of("\n", block.data) + 1, [len(block.data)]])
        opening = np.flatnonzero(np.frombuffer(block.data, np.uint8) | 0x20 == ord("{"))  # '[' differs in that bit
        for i in np.flatnonzero(np.diff(np.searchsorted(opening, starts)) > limits.DEEPEST_NESTING):
            codes = np.frombuffer(_STRING.sub(b"", block.data[starts[i] : starts[i + 1]]), np.uint8) | 0x20
            steps = (codes == ord("{")).astype(np.int8) - (codes == ord("}"))
            if np.cumsum(steps, dtype=np.int32).max(initial=0) > limits.DEEPEST_NESTING:
                raise limits.nested_too_deeply(self.place(block.first_line + int(i)))
