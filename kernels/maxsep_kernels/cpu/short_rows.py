"""The kernels for short rows. Each lane takes a row, so a scan is a plain loop and no cost is paid row by row.

A *group* is LANES rows, fewer at the end; its *columns* are a vector for each class.
"""

import numpy as np

from ..contract import FACTOR, STATE, TOP, Best, Scan
from ..scalars import Pointer, advance, gradient_terms, inline, label_of, label_weight, present, real, source
from .exponential import exp, log
from .memory import load, scratch, store
from .sizes import LANES, RUN
from .table import TABLED, table
from .tiles import read, read_tile, write, write_tile
from .transpose import lanes_to_rows, rows_to_lanes
from .vector import Lanes, below, bits, doubles, integers, lane_sum, like, maximum, minimum, splat, sqrt, where


@inline
def read_group(scan: Scan, row: int, count: int, spare: Pointer, columns: Pointer) -> None:
    read_tile(advance(scan.x, row * scan.width), count * scan.width, spare)
    for j in range(0, scan.width, 4):
        rows_to_lanes(advance(spare, j), scan.width, advance(columns, j * LANES))


@inline
def in_row_order(columns: Pointer, width: int, rows: Pointer) -> None:
    """The last columns go first: what they spill into the next row is then overwritten."""
    for j in range((width - 1) & -4, -1, -4):
        lanes_to_rows(advance(columns, j * LANES), advance(rows, j), width)


@inline
def write_group(columns: Pointer, width: int, row: int, count: int, spare: Pointer, out: Pointer) -> None:
    in_row_order(columns, width, spare)
    write_tile(spare, count * width, advance(out, row * width), count * width)


@inline
def scales(scan: Scan, columns: Pointer) -> Lanes:
    """Each row's factor on its scan."""
    gain = splat(real(scan.x, scan.gain))
    if not scan.normalize:
        return gain
    squares = splat(0.0)
    for j in range(scan.width):
        x = doubles(load(columns, j * LANES))
        squares += x * x
    return like(gain, where(squares == 0, 0, scan.gain / sqrt(squares) + squares * 0))  # NaN if the norm overflowed


@inline
def scan_group(scan: Scan, scale: Lanes, columns: Pointer, logits: Pointer) -> Lanes:
    """Turn columns into logits, perhaps in place. Returns a number that is finite for each row that is."""
    k, run = scan.width, splat(real(scan.x, 0))
    if scan.classes > k:
        b = advance(table(columns), TABLED - k)
        for start in range(0, k, RUN):
            part, shift, m = splat(real(scan.x, 0)), run * scale, splat(real(scan.x, k - start))
            for j in range(start, min(start + RUN, k)):
                term = load(columns, j * LANES) * b[j]
                store(logits, j * LANES, (term * m - part) * scale - shift)
                part, m = part + term, m - 1
            run += part
        store(logits, k * LANES, (0 - run) * scale)
    else:
        for j in range(k):
            run += load(columns, j * LANES) * 0
            store(logits, j * LANES, load(columns, j * LANES) * scale)
    if present(scan.bias):
        for j in range(scan.classes):
            store(logits, j * LANES, load(logits, j * LANES) + scan.bias[j])
    return run * scale


@inline
def score_group(scan: Scan, row: int, count: int, spare: Pointer, logits: Pointer) -> Lanes:
    read_group(scan, row, count, spare, logits)
    return scan_group(scan, scales(scan, logits), logits, logits)


@inline
def unscan_group(scan: Scan, scale: Lanes, columns: Pointer) -> None:
    k = scan.classes - 1
    b, after = advance(table(columns), TABLED - k), load(columns, k * LANES)
    for stop in range(k, 0, -RUN):
        part, m = splat(real(scan.x, 0)), splat(real(scan.x, k - stop + 1))
        for j in range(stop - 1, max(stop - RUN, 0) - 1, -1):
            w = load(columns, j * LANES)
            store(columns, j * LANES, (w * m - (after + part)) * (scale * b[j]))
            part, m = part + w, m + 1
        after += part


def project(arguments: Pointer, first: int, last: int, task: int) -> None:
    scan, out = arguments[0]
    spare, logits = scratch(real(scan.x, 0)), scratch(real(scan.x, 0))
    for row in range(first, last, LANES):
        count = min(LANES, last - row)
        score_group(scan, row, count, spare, logits)
        write_group(logits, scan.classes, row, count, spare, out.values)


def backproject(arguments: Pointer, first: int, last: int, task: int) -> None:
    scan, out = arguments[0]
    spare, columns = scratch(real(scan.x, 0)), scratch(real(scan.x, 0))
    for row in range(first, last, LANES):
        count = min(LANES, last - row)
        read_group(scan, row, count, spare, columns)
        unscan_group(scan, splat(real(scan.x, scan.gain)), columns)
        write_group(columns, scan.classes - 1, row, count, spare, out.values)


@inline
def write_winners(scan: Scan, best: Best, row: int, count: int, places: Pointer, totals: Lanes) -> None:
    """`places` holds the group's winning columns as floats, in row order."""
    indices = advance(best.indices, row * best.n)
    for at in range(0, count * best.n, LANES):
        write(indices, at, integers(load(places, at)), count * best.n - at)
    for at in range(count * best.n if present(best.sources) else 0):
        indices[at] = source(scan, best, row + at // best.n, indices[at])
    if ~bits(totals * 0 == 0) & bits(below(count)) and present(best.flag):
        best.flag[0] = 1


def predict(arguments: Pointer, first: int, last: int, task: int) -> None:
    scan, best = arguments[0]
    spare, logits = scratch(real(scan.x, 0)), scratch(real(scan.x, 0))
    for row in range(first, last, LANES):
        count = min(LANES, last - row)
        totals = score_group(scan, row, count, spare, logits)
        top, place = load(logits, 0), splat(real(scan.x, 0))
        for j in range(1, scan.classes):
            z = load(logits, j * LANES)
            top, place = maximum(z, top), where(top < z, j, place)
        store(spare, 0, place)
        write_winners(scan, best, row, count, spare, totals)


def topk(arguments: Pointer, first: int, last: int, task: int) -> None:
    """An insertion sort of the columns, cut off at n."""
    scan, best = arguments[0]
    spare, logits, places = scratch(real(scan.x, 0)), scratch(real(scan.x, 0)), scratch(real(scan.x, 0))
    for row in range(first, last, LANES):
        count = min(LANES, last - row)
        totals = score_group(scan, row, count, spare, logits)
        for j in range(scan.classes):
            z = load(logits, j * LANES)
            moving, moving_place, end = z, splat(real(scan.x, j)), min(j, best.n) * LANES
            for at in range(0, end, LANES):
                kept, place = load(logits, at), load(places, at)
                store(logits, at, maximum(moving, kept))
                store(places, at, where(kept < z, moving_place, place))
                moving, moving_place = minimum(kept, moving), where(kept < z, place, moving_place)
            store(logits, end, moving)
            store(places, end, moving_place)
        write_group(logits, best.n, row, count, spare, best.values)
        in_row_order(places, best.n, spare)
        write_winners(scan, best, row, count, spare, totals)


def loss(arguments: Pointer, first: int, last: int, task: int) -> None:
    scan, target = arguments[0]
    spare, logits, zero = scratch(real(scan.x, 0)), scratch(real(scan.x, 0)), splat(real(scan.x, 0))
    for row in range(first, last, LANES):
        count = min(LANES, last - row)
        score_group(scan, row, count, spare, logits)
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
                spare[lane] = logits[min(max(label, 0), scan.classes - 1) * LANES + lane]
            mass = read(target.shares, row, count) * (1 - target.smoothing)
            value = mass * ((top - load(spare, 0)) + rest)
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
            write_group(logits, STATE, row, count, spare, target.state)


def gradient(arguments: Pointer, first: int, last: int, task: int) -> None:
    scan, target, out = arguments[0]
    if not present(out.x):  # whole rows are at hand, so no pass has to sum them first
        return
    spare, columns, w = scratch(real(scan.x, 0)), scratch(real(scan.x, 0)), scratch(real(scan.x, 0))
    for row in range(first, last, LANES):
        count = min(LANES, last - row)
        read_group(scan, row, count, spare, columns)
        scale = scales(scan, columns)
        scan_group(scan, scale, columns, w)
        for lane in range(count):
            spare[lane] = target.state[(row + lane) * STATE + TOP]
            terms = gradient_terms(scan, target, out.upstream, row + lane)
            spare[LANES + lane], spare[2 * LANES + lane], spare[3 * LANES + lane] = terms
        top, factor, spread = load(spare, 0), load(spare, LANES), load(spare, 2 * LANES)
        for j in range(scan.classes):
            weight = target.weight[j] if present(target.weight) else real(scan.x, 1)
            store(w, j * LANES, factor * exp(minimum(0, load(w, j * LANES) - top)) - spread * weight)
        for lane in range(count):
            w[min(max(label_of(target, row + lane), 0), scan.classes - 1) * LANES + lane] -= spare[3 * LANES + lane]
        for j in range(scan.classes if present(out.bias) else 0):
            out.bias[task % out.copies * scan.classes + j] += lane_sum(where(below(count), load(w, j * LANES), 0))

        if scan.classes > scan.width:
            unscan_group(scan, scale, w)
        else:
            for j in range(scan.width):
                store(w, j * LANES, load(w, j * LANES) * scale)
        if scan.normalize:  # a cosine does not feel the part along x
            inverse, along = scale / scan.gain, splat(real(scan.x, 0))
            for j in range(scan.width):
                along += load(w, j * LANES) * (load(columns, j * LANES) * inverse)
            for j in range(scan.width):
                store(w, j * LANES, load(w, j * LANES) - along * (load(columns, j * LANES) * inverse))
        write_group(w, scan.width, row, count, spare, out.x)
