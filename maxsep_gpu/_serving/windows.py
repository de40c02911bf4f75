"""Whole texts in a graph: their windows are encoded a batch at a time, and merged into one row for each text.

This is `Windows.cut` and `Encoder`'s merging in standard operators. A loop feeds the encoder windows of like length, so
a long text costs its neighbours no padding, and the encoder's memory does not grow with the input.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..text._windows import Windows
from .graph import Graph

TOKENS_AT_ONCE = 512  # a CPU is fastest while a batch stays in its cache

Encode = Callable[[Graph, str, str], list[str]]  # from a batch's ids and mask to its embeddings, and any peaks


class _Places(NamedTuple):
    """Where each window lies in the input, with the longest first. Each is a column of int64."""

    texts: str
    skipped: str  # the tokens of the text that earlier windows hold, without head and tail
    lengths: str  # with head and tail
    text_lengths: str


def add_windows(graph: Graph, ids: str, mask: str, windows: Windows, encode: Encode) -> list[str]:
    """For each text, the mean by tokens of its windows' embeddings, and the largest of any peaks."""
    places = _find_windows(graph, graph.reduce_rows("ReduceSum", mask), windows)
    embeddings, *peaks = _encode_in_batches(graph, ids, places, windows, encode)

    def merged(values: str, reduction: str, start: float) -> str:
        shape = graph.op("Concat", graph.op("Shape", ids, end=1), graph.op("Shape", values, start=1), axis=0)
        starts = graph.op("Expand", np.float32(start), shape)
        return graph.op("ScatterND", starts, places.texts, values, reduction=reduction)

    tokens = graph.cast(graph.op("Max", places.lengths, 1), np.float32)
    mean = graph.op("Div", merged(graph.op("Mul", embeddings, tokens), "add", 0), merged(tokens, "add", 0))
    return [mean, *(merged(values, "max", -np.inf) for values in peaks)]


def _find_windows(graph: Graph, text_lengths: str, windows: Windows) -> _Places:
    """A window starts at each multiple of the step within a text's body. An empty body has one too."""
    frame = windows.head + windows.tail
    step = windows.size - frame
    bodies = graph.op("Max", graph.op("Sub", text_lengths, frame), 1)
    starts = graph.op("Range", 0, graph.op("ReduceMax", bodies, keepdims=0), step)
    pairs = graph.op("Transpose", graph.op("NonZero", graph.op("Less", starts, bodies)))
    texts, numbers = graph.results(2, "Split", pairs, axis=1, num_outputs=2)
    skipped, own_lengths = graph.op("Mul", numbers, step), graph.op("GatherND", text_lengths, texts)
    lengths = graph.op("Min", graph.op("Sub", own_lengths, skipped), windows.size)

    _, order = graph.results(2, "TopK", lengths, graph.op("Shape", lengths, end=1), axis=0)
    return _Places(*(graph.op("GatherND", column, order) for column in (texts, skipped, lengths, own_lengths)))


def _encode_in_batches(graph: Graph, ids: str, places: _Places, windows: Windows, encode: Encode) -> list[str]:
    """Each of the encoder's results, with a row for each window.

    The loop carries the position of the next window, and for each result a sequence of the batches so far.
    """
    body, helper = graph.inner(), graph.helper
    body.input("iteration", np.int64)
    body.input("went_on", bool)
    first = body.input("first_window", np.int64, 1)
    longest = body.op("Max", body.op("GatherND", places.lengths, first), 1)
    end = body.op("Add", first, body.op("Max", body.op("Div", TOKENS_AT_ONCE, longest), 1))
    batch = _Places(*(body.op("Slice", column, first, end) for column in places))
    results = encode(body, *_gather_windows(body, ids, batch, body.op("Squeeze", longest), windows))

    goes_on = body.op("Squeeze", body.op("Less", end, graph.op("Shape", places.texts, end=1)))
    body.outputs.append(helper.make_tensor_value_info(goes_on, body.type_of(bool), []))
    body.outputs.append(helper.make_tensor_value_info(end, body.type_of(np.int64), [1]))
    for result in results:
        before = body.new_name("batches")
        after = body.op("SequenceInsert", before, result)
        body.inputs.append(helper.make_tensor_sequence_value_info(before, body.type_of(np.float32), None))
        body.outputs.append(helper.make_tensor_sequence_value_info(after, body.type_of(np.float32), None))

    empty = [graph.op("SequenceEmpty") for _ in results]
    _, *sequences = graph.results(1 + len(results), "Loop", "", True, [0], *empty, body=body.as_body("batch"))
    return [graph.op("ConcatFromSequence", sequence, axis=0) for sequence in sequences]


def _gather_windows(graph: Graph, ids: str, batch: _Places, longest: str, windows: Windows) -> tuple[str, str]:
    """A batch's ids and mask, padded on the right."""
    positions = graph.op("Range", 0, longest, 1)
    is_token = graph.op("Less", positions, batch.lengths)
    is_head = graph.op("Less", positions, windows.head)
    is_body = graph.op("Less", positions, graph.op("Sub", batch.lengths, windows.tail))
    shifts = graph.op("Where", is_body, batch.skipped, graph.op("Sub", batch.text_lengths, batch.lengths))
    columns = graph.op("Add", positions, graph.op("Where", is_head, 0, shifts))

    row_starts = graph.op("Mul", batch.texts, graph.op("Shape", ids, start=1))
    sources = graph.op("Add", row_starts, graph.op("Where", is_token, columns, 0))
    tokens = graph.op("Gather", graph.op("Reshape", ids, [-1]), sources)
    return graph.op("Where", is_token, tokens, windows.pad), graph.cast(is_token, np.int64)
