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
    """Where each window lies in the input. Each is a column of int64."""

    texts: str
    skipped: str  # the tokens of the text that earlier windows hold, without head and tail
    lengths: str  # with head and tail
    text_lengths: str


def add_windows(graph: Graph, ids: str, mask: str, windows: Windows, encode: Encode) -> list[str]:
    """For each text, the mean by tokens of its windows' embeddings, and the largest of any peaks."""
    places, counts = _find_windows(graph, graph.reduce_rows("ReduceSum", mask), windows)
    total = graph.op("Shape", places.lengths, end=1)
    _, order = graph.results(2, "TopK", places.lengths, total, axis=0)
    _, positions = graph.results(2, "TopK", order, total, axis=0, largest=0)
    longest_first = _Places(*(graph.op("GatherND", column, order) for column in places))
    results = _encode_in_batches(graph, ids, longest_first, windows, encode)
    tokens = graph.cast(graph.op("Max", longest_first.lengths, 1), np.float32)
    return _merge(graph, counts, positions, tokens, results)


def _find_windows(graph: Graph, text_lengths: str, windows: Windows) -> tuple[_Places, str]:
    """The windows, text after text, and how many each text has.

    A window starts at each multiple of the step within a text's body. An empty body has one too.
    """
    frame = windows.head + windows.tail
    step = windows.size - frame
    bodies = graph.op("Max", graph.op("Sub", text_lengths, frame), 1)
    starts = graph.op("Range", 0, graph.op("ReduceMax", bodies, keepdims=0), step)
    is_window = graph.op("Less", starts, bodies)
    pairs = graph.op("Transpose", graph.op("NonZero", is_window))
    texts, numbers = graph.results(2, "Split", pairs, axis=1, num_outputs=2)
    skipped, own_lengths = graph.op("Mul", numbers, step), graph.op("GatherND", text_lengths, texts)
    lengths = graph.op("Min", graph.op("Sub", own_lengths, skipped), windows.size)
    counts = graph.reduce_rows("ReduceSum", graph.cast(is_window, np.int64))
    return _Places(texts, skipped, lengths, own_lengths), counts


def _merge(graph: Graph, counts: str, positions: str, tokens: str, results: list[str]) -> list[str]:
    """Reduce the windows of one text after another. `positions` says, in the texts' order, which rows hold them.

    A scatter with a reduction would be shorter, but onnxruntime's threads race on repeated indices and lose windows.
    """
    body = graph.inner()
    end, count = body.input("end", np.int64, 1), body.input("count", np.int64, 1)
    rows = body.op("Slice", positions, body.op("Sub", end, count), end)
    weights, embeddings, *peaks = (body.op("GatherND", values, rows) for values in (tokens, *results))
    shares = body.op("Div", weights, body.op("ReduceSum", weights))
    merged = [body.op("ReduceSum", body.op("Mul", embeddings, shares), [0], keepdims=0)]
    merged += [body.op("ReduceMax", values, [0], keepdims=0) for values in peaks]
    body.outputs += [graph.helper.make_tensor_value_info(row, body.type_of(np.float32), [None]) for row in merged]
    ends = graph.op("CumSum", counts, 0)
    return graph.results(len(merged), "Scan", ends, counts, body=body.as_body("text"), num_scan_inputs=2)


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
