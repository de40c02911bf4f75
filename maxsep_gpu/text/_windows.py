"""From texts to token ids, and from those to windows that an encoder can read."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np


class Windows:
    """Cuts a text into consecutive runs of tokens, each between the same `head` and `tail` tokens as the whole text.

    The head holds the leading special tokens and the prompt, and the tail the trailing special tokens.

    Args:
        tokenizer: a `tokenizers.Tokenizer` that neither cuts nor pads.
        prompt: what the encoder puts before each text.
        size: the most tokens in a window, with its head and tail.
        pad: the id of the token that fills up a batch.
        unknown: the id of the token that stands for what the tokenizer does not know, if it has one.
    """

    def __init__(self, tokenizer: Any, prompt: str, size: int, pad: int, unknown: int | None) -> None:
        self.tokenizer, self.prompt, self.size, self.pad, self.unknown = tokenizer, prompt, size, pad, unknown
        sample = tokenizer.encode(prompt + "a")
        self.tail = sample.special_tokens_mask[::-1].index(0)
        empty = tokenizer.encode(prompt).ids
        self.head = _common_start(sample.ids, empty[: len(empty) - self.tail])

    def tokenize(self, texts: Sequence[str]) -> list[np.ndarray]:
        """The ids of each whole text, with its head and tail."""
        encodings = self.tokenizer.encode_batch_fast([self.prompt + text for text in texts])
        return [np.array(encoding.ids, np.int64) for encoding in encodings]

    def cut(self, ids: np.ndarray) -> list[np.ndarray]:
        """The windows of one text. All but the last are full."""
        if len(ids) <= self.size:
            return [ids]
        head, body, tail = np.split(ids, [self.head, len(ids) - self.tail])
        step = self.size - self.head - self.tail
        return [np.concatenate([head, body[start : start + step], tail]) for start in range(0, len(body), step)]

    def padded(self, windows: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """A batch's `input_ids` and `attention_mask`, padded on the right."""
        lengths = np.array([len(window) for window in windows])
        is_token = np.arange(max(lengths.max(), 1)) < lengths[:, None]
        input_ids = np.full(is_token.shape, self.pad, np.int64)
        input_ids[is_token] = np.concatenate(windows)
        return input_ids, is_token.astype(np.int64)

    def is_mostly_unknown(self, ids: np.ndarray) -> bool:
        body = ids[self.head : len(ids) - self.tail]
        return bool(2 * np.count_nonzero(body == self.unknown) > len(body))


def batches(lengths: np.ndarray, budget: int, most: int | None = None) -> Iterator[np.ndarray]:
    """Positions in `lengths`, longest first, in runs of at most `most` that stay within the budget when padded."""
    order = np.argsort(-lengths, kind="stable")
    while order.size:
        size = np.clip(budget // max(lengths[order[0]], 1), 1, most)
        batch, order = np.split(order, [size])
        yield batch


def _common_start(first: Sequence[int], second: Sequence[int]) -> int:
    """The number of leading ids that both have in common."""
    differences = (i for i, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differences, min(len(first), len(second)))
