"""The kernels for short rows. Each lane holds one row, so the scan is a plain loop with no overhead per row.

A *group* is LANES consecutive rows, or fewer at the end of a task. It is transposed into *columns*: one vector for each
class, kept on the stack. The symbols m and t (a *term*) are those of `contract.Scan`.
"""

from typing import TypeAlias

import numpy as np

from ..contract import FACTOR, STATE, TOP, Best, Scan
from ..scalars import Pointer, advance, gradient_terms, inline, label_of, label_weight, present, real, source
from .exponential import exp, log
from .memory import absent, load, prefetch, reinterpret, scratch, store
from .sizes import LANES, MAX_SHORT_ROW, PARTIAL_SUM_TERMS, PREFETCH_DISTANCE
from .table import TABLE_SIZE, coefficient_table, diagonal_table
from .tiles import read, write
from .transpose import lanes_to_rows, rows_to_lanes
from .vector import (
    Lanes,
    do_not_unroll,
    lane_sum,
    lanes_below,
    mask_bits,
    maximum,
    minimum,
    round_like,
    splat,
    sqrt,
    to_float64,
    to_int64,
    where,
)

Four: TypeAlias = tuple[Lanes, Lanes, Lanes, Lanes]  # Neighbouring columns, which are transposed together.


@inline
def prefetch_next_group(rows: Pointer, width: int, column: int) -> None:
    """Prefetch as much of a later group as four columns take up, so that the requests are spread over the loop."""
    for j in range(4):
        prefetch(rows, LANES * (column + j) + max(LANES * width, PREFETCH_DISTANCE))


@inline
def fits_before(row: int, width: int, end: int) -> bool:
    """Whether a whole group, and the three elements by which a transpose may overshoot, lie before row `end`."""
    return (row + LANES) * width + 3 <= end * width


@inline
def group_rows(scan: Scan, row: int, count: int, buffer: Pointer) -> Pointer:
    """Return a pointer to a group's rows. At the end of the array they are copied, so that no read passes that end."""
    rows = advance(scan.x, row * scan.width)
    if fits_before(row, scan.width, scan.rows):
        return rows
    copy = reinterpret(rows, buffer)
    for i in range(count * scan.width):
        copy[i] = rows[i]
    return copy


@inline
def read_four(rows: Pointer, width: int, first: int) -> Four:
    prefetch_next_group(rows, width, first)
    return rows_to_lanes(advance(rows, first), width)


@inline
def write_four(rows: Pointer, width: int, first: int, four: Four) -> None:
    prefetch_next_group(rows, width, first)
    lanes_to_rows(four, advance(rows, first), width)


@inline
def load_four(columns: Pointer, first: int) -> Four:
    at = advance(columns, first * LANES)
    return load(at, 0), load(at, LANES), load(at, 2 * LANES), load(at, 3 * LANES)


@inline
def store_four(columns: Pointer, first: int, four: Four, count: int) -> None:
    """Store only the first `count` of four columns."""
    for i in range(4):
        if i < count:
            store(columns, (first + i) * LANES, four[i])


@inline
def read_group(rows: Pointer, width: int, columns: Pointer) -> None:
    j = 0
    while j < width:
        do_not_unroll()
        store_four(columns, j, read_four(rows, width, j), 4)
        j += 4


@inline
def columns_to_rows(columns: Pointer, width: int, rows: Pointer) -> None:
    """Transpose a whole group. The last step overlaps the one before it, so as not to overwrite the next row."""
    j = 0
    while j < width:
        do_not_unroll()
        first = max(0, min(j, width - 4))
        write_four(rows, width, first, load_four(columns, first))
        j += 4


@inline
def write_group(columns: Pointer, width: int, row: int, last: int, buffer: Pointer, out: Pointer) -> None:
    """Write a group to `out`. Rows from `last` on belong to another task, so near them it goes through `buffer`."""
    rows, copy, direct = advance(out, row * width), reinterpret(out, buffer), fits_before(row, width, last)
    columns_to_rows(columns, width, rows if direct else copy)
    if not direct:
        for i in range(min(LANES, last - row) * width):
            rows[i] = copy[i]


@inline
def row_scales(scan: Scan, columns: Pointer) -> Lanes:
    """Return the factor by which each row's scan is multiplied."""
    gain = splat(real(scan.x, scan.gain))
    if not scan.normalize:
        return gain
    squares = splat(0.0)
    for j in range(scan.width):
        x = to_float64(load(columns, j * LANES))
        squares += x * x
    # Adding squares * 0 turns a norm that overflowed into NaN.
    return round_like(gain, where(squares == 0, 0, scan.gain / sqrt(squares) + squares * 0))


@inline
def scan_four(x: Four, a: Pointer, b: Pointer, s0: Lanes, scale: Lanes, shift: Lanes) -> tuple[Four, Lanes]:
    """Return the logits of four columns, and the sum of terms after them. `s0` is the sum before them.

    An entry's term is b x, and its own part of its logit is a x = m t.
    """
    s1 = s0 + x[0] * b[0]
    s2 = s1 + x[1] * b[1]
    s3 = s2 + x[2] * b[2]
    z = x[0] * a[0] - s0, x[1] * a[1] - s1, x[2] * a[2] - s2, x[3] * a[3] - s3
    return (z[0] * scale - shift, z[1] * scale - shift, z[2] * scale - shift, z[3] * scale - shift), s3 + x[3] * b[3]


@inline
def scan_columns(scan: Scan, rows: Pointer, columns: Pointer, scale: Lanes, logits: Pointer, out: Pointer) -> Lanes:
    """Score a group against the simplex, and return the sum of each row's terms.

    The logits go to the rows `out`, or if that is absent to the columns `logits`. Unless a norm needed them first, the
    input's columns are read as the scan reaches them, which spreads the traffic to memory. Only the first step may
    have fewer than four classes, because the second overwrites what it writes past them. The last class has no entry,
    so if k is a multiple of four it takes no step of its own, and `out` must be absent.
    """
    k, zero = scan.width, splat(real(scan.x, 0))
    a, b = advance(diagonal_table(logits), MAX_SHORT_ROW - k), advance(coefficient_table(logits), TABLE_SIZE - k)
    running, j, count = zero, 0, k % 4 + 1 if k % 4 else 4
    while j < k:
        partial, shift, stop = zero, running * scale, min(j + PARTIAL_SUM_TERMS, k)
        while j < stop:
            do_not_unroll()
            x, entries = load_four(columns, j) if scan.normalize else read_four(rows, k, j), min(count, k - j)
            if entries < 4:  # What follows the entries may be the next row's, and may be NaN.
                x = x[0], x[1] if entries > 1 else zero, x[2] if entries > 2 else zero, zero
            z, partial = scan_four(x, advance(a, j), advance(b, j), partial, scale, shift)
            if present(out):
                write_four(out, k + 1, j, z)
            else:
                store_four(logits, j, z, count)
            j, count = j + count, 4
        running += partial
    if j == k:
        store(logits, k * LANES, (0 - running) * scale)
    return running


@inline
def scan_group(scan: Scan, rows: Pointer, columns: Pointer, logits: Pointer) -> tuple[Lanes, Lanes]:
    """Score a group into `logits`. For a norm it is first transposed into `columns`, which may be the same memory.

    Returns a number that is finite where the row is finite, and the factor on each row's scan.
    """
    k = scan.width
    if scan.normalize or scan.classes == k:
        read_group(rows, k, columns)
    scale, running = row_scales(scan, columns), splat(real(scan.x, 0))
    if scan.classes > k:
        running = scan_columns(scan, rows, columns, scale, logits, absent(rows))
    else:
        for j in range(k):
            running += load(columns, j * LANES) * 0
            store(logits, j * LANES, load(columns, j * LANES) * scale)
    if present(scan.bias):
        for j in range(scan.classes):
            store(logits, j * LANES, load(logits, j * LANES) + scan.bias[j])
    return running * scale, scale


@inline
def score_group(scan: Scan, row: int, count: int, buffer: Pointer, logits: Pointer) -> Lanes:
    """Write a group's logits as columns, and return a number that is finite where the row is finite."""
    return scan_group(scan, group_rows(scan, row, count, buffer), logits, logits)[0]


@inline
def backproject_group(scan: Scan, scale: Lanes, columns: Pointer) -> None:
    """Apply the adjoint of the scan to a group, in place."""
    k = scan.classes - 1
    b, after = advance(coefficient_table(columns), TABLE_SIZE - k), load(columns, k * LANES)
    for stop in range(k, 0, -PARTIAL_SUM_TERMS):
        partial, m = splat(real(scan.x, 0)), splat(real(scan.x, k - stop + 1))
        for j in range(stop - 1, max(stop - PARTIAL_SUM_TERMS, 0) - 1, -1):
            w = load(columns, j * LANES)
            store(columns, j * LANES, (w * m - (after + partial)) * (scale * b[j]))
            partial, m = partial + w, m + 1
        after += partial


def project(arguments: Pointer, first: int, last: int, task: int) -> None:
    scan, out = arguments[0]
    buffer, logits = scratch(real(scan.x, 0)), scratch(real(scan.x, 0))
    direct = scan.classes > scan.width and scan.width % 4 != 0 and not (scan.normalize or present(scan.bias))
    for row in range(first, last, LANES):
        if direct and fits_before(row, scan.width, last):  # The logits go from registers straight to their rows.
            rows, to = advance(scan.x, row * scan.width), advance(out.values, row * scan.classes)
            scan_columns(scan, rows, logits, splat(real(scan.x, scan.gain)), logits, to)
        else:
            score_group(scan, row, min(LANES, last - row), buffer, logits)
            write_group(logits, scan.classes, row, last, buffer, out.values)


def backproject(arguments: Pointer, first: int, last: int, task: int) -> None:
    scan, out = arguments[0]
    buffer, columns = scratch(real(scan.x, 0)), scratch(real(scan.x, 0))
    for row in range(first, last, LANES):
        count = min(LANES, last - row)
        read_group(group_rows(scan, row, count, buffer), scan.width, columns)
        backproject_group(scan, splat(real(scan.x, scan.gain)), columns)
        write_group(columns, scan.classes - 1, row, last, buffer, out.values)


@inline
def write_best_classes(scan: Scan, best: Best, row: int, count: int, classes: Pointer, totals: Lanes) -> None:
    """Write the group's best classes, given as floats in row order, and raise the flag if a row is not finite."""
    indices = advance(best.indices, row * best.n)
    for at in range(0, count * best.n, LANES):
        write(indices, at, to_int64(load(classes, at)), count * best.n - at)
    for at in range(count * best.n if present(best.sources) else 0):
        indices[at] = source(scan, best, row + at // best.n, indices[at])
    if ~mask_bits(totals * 0 == 0) & mask_bits(lanes_below(count)) and present(best.flag):
        best.flag[0] = 1


def predict(arguments: Pointer, first: int, last: int, task: int) -> None:
    scan, best = arguments[0]
    buffer, logits = scratch(real(scan.x, 0)), scratch(real(scan.x, 0))
    for row in range(first, last, LANES):
        count = min(LANES, last - row)
        totals = score_group(scan, row, count, buffer, logits)
        top, index = load(logits, 0), splat(real(scan.x, 0))
        for j in range(1, scan.classes):
            z = load(logits, j * LANES)
            top, index = maximum(z, top), where(top < z, j, index)
        store(buffer, 0, index)
        write_best_classes(scan, best, row, count, buffer, totals)


def topk(arguments: Pointer, first: int, last: int, task: int) -> None:
    """Sort the columns by insertion, keeping only the best n."""
    scan, best = arguments[0]
    buffer, logits, classes = scratch(real(scan.x, 0)), scratch(real(scan.x, 0)), scratch(real(scan.x, 0))
    for row in range(first, last, LANES):
        count = min(LANES, last - row)
        totals = score_group(scan, row, count, buffer, logits)
        for j in range(scan.classes):
            z = load(logits, j * LANES)
            moving, moving_index, end = z, splat(real(scan.x, j)), min(j, best.n) * LANES
            for at in range(0, end, LANES):
                kept, index = load(logits, at), load(classes, at)
                store(logits, at, maximum(moving, kept))
                store(classes, at, where(kept < z, moving_index, index))
                moving, moving_index = minimum(kept, moving), where(kept < z, index, moving_index)
            store(logits, end, moving)
            store(classes, end, moving_index)
        write_group(logits, best.n, row, last, buffer, best.values)
        columns_to_rows(classes, best.n, buffer)
        write_best_classes(scan, best, row, count, buffer, totals)


def loss(arguments: Pointer, first: int, last: int, task: int) -> None:
    scan, target = arguments[0]
    buffer, logits, zero = scratch(real(scan.x, 0)), scratch(real(scan.x, 0)), splat(real(scan.x, 0))
    for row in range(first, last, LANES):
        count = min(LANES, last - row)
        score_group(scan, row, count, buffer, logits)
        top, exps = zero - np.inf, zero
        for j in range(scan.classes):
            top = maximum(load(logits, j * LANES), top)
        top = where(top == -np.inf, 0, top)
        for j in range(scan.classes):
            exps += exp(load(logits, j * LANES) - top)
        rest = log(exps)
        value, mass = top + rest, zero + 1
        if present(target.labels):
            for lane in range(count):
                label = target.labels[row + lane]
                target.shares[row + lane] = label_weight(scan, target, label)
                buffer[lane] = logits[min(max(label, 0), scan.classes - 1) * LANES + lane]
            mass = read(target.shares, row, count) * (1 - target.smoothing)
            value = mass * ((top - load(buffer, 0)) + rest)
            for j in range(scan.classes if target.smoothing else 0):
                share = target.smoothing / scan.classes * (target.weight[j] if present(target.weight) else 1)
                value, mass = value + ((top - load(logits, j * LANES)) + rest) * share, mass + share
        write(target.losses, row, value, count)
        for lane in range(count if present(target.labels) else 0):
            if target.labels[row + lane] == target.ignore_index:
                target.losses[row + lane] = 0
        if present(target.state):
            for field in range(STATE):
                store(logits, field * LANES, zero)
            store(logits, TOP * LANES, top)
            store(logits, FACTOR * LANES, where(exps == 0, 0, mass / exps))
            write_group(logits, STATE, row, last, buffer, target.state)


def gradient(arguments: Pointer, first: int, last: int, task: int) -> None:
    scan, target, out = arguments[0]
    if not present(out.x):  # Short rows are never split, so the pass that only sums them is not needed.
        return
    buffer, columns, w = scratch(real(scan.x, 0)), scratch(real(scan.x, 0)), scratch(real(scan.x, 0))
    for row in range(first, last, LANES):
        count = min(LANES, last - row)
        _, scale = scan_group(scan, group_rows(scan, row, count, buffer), columns, w)
        for lane in range(count):
            buffer[lane] = target.state[(row + lane) * STATE + TOP]
            terms = gradient_terms(scan, target, out.upstream, row + lane)
            buffer[LANES + lane], buffer[2 * LANES + lane], buffer[3 * LANES + lane] = terms
        top, factor, spread = load(buffer, 0), load(buffer, LANES), load(buffer, 2 * LANES)
        for j in range(scan.classes):
            weight = target.weight[j] if present(target.weight) else real(scan.x, 1)
            store(w, j * LANES, factor * exp(minimum(0, load(w, j * LANES) - top)) - spread * weight)
        for lane in range(count):
            w[min(max(label_of(target, row + lane), 0), scan.classes - 1) * LANES + lane] -= buffer[3 * LANES + lane]
        for j in range(scan.classes if present(out.bias) else 0):
            out.bias[task % out.copies * scan.classes + j] += lane_sum(where(lanes_below(count), load(w, j * LANES), 0))

        if scan.classes > scan.width:
            backproject_group(scan, scale, w)
        else:
            for j in range(scan.width):
                store(w, j * LANES, load(w, j * LANES) * scale)
        if scan.normalize:  # The gradient of a cosine is orthogonal to x.
            inverse, along = scale / scan.gain, splat(real(scan.x, 0))
            for j in range(scan.width):
                along += load(w, j * LANES) * (load(columns, j * LANES) * inverse)
            for j in range(scan.width):
                store(w, j * LANES, load(w, j * LANES) - along * (load(columns, j * LANES) * inverse))
        write_group(w, scan.width, row, last, buffer, out.x)
