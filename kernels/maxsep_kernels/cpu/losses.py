"""Log-sum-exp, cross-entropy and their gradient for long rows. The logits never leave the cache."""

import math

import numpy as np

from ..contract import (
    AFTER,
    BEFORE,
    EXPS,
    HIGH,
    LOW,
    MASS,
    PARTS,
    PEAK,
    PICKED,
    SQUARES,
    STATE,
    SUMS,
    TOP,
    TOTAL,
    WEIGHTED,
    Loss,
    Scan,
)
from ..scalars import (
    Pointer,
    Real,
    Softmax,
    accumulate,
    advance,
    finite_or_zero,
    gradient_terms,
    inline,
    keep_part,
    label_of,
    present,
    real,
    settle,
)
from .exponential import exp
from .memory import load, scratch, store
from .sizes import LANES, TILE
from .tiles import backproject_tile, last_tile_start, read, record_chunk_total, scan_tile, sum_terms, work_item, write
from .vector import Lanes, lane_max, lane_numbers, lane_sum, lanes_below, minimum, splat, where


def loss(arguments: Pointer, first: int, last: int, task: int) -> None:
    scan, target = arguments[0]
    tile = scratch(real(scan.x, 0))
    for item in range(first, last):
        at = work_item(scan, item)
        label = label_of(target, at.row)
        carry, exps, weighted, mass = (0.0, 0.0), 0.0, 0.0, 0.0
        top, picked = real(scan.x, -np.inf), real(scan.x, 0)
        for start in range(at.begin, at.end, TILE):
            peaks, total = scan_tile(scan, at, start, carry, tile)
            carry, peak, count = accumulate(carry, total), lane_max(peaks), min(TILE, at.end - start)
            if exps != 0 and peak > top:
                exps *= math.exp(np.float64(top) - peak)
            top = max(top, peak)
            terms = splat(real(scan.x, 0))
            for j in range(0, count, LANES):
                terms += exp(load(tile, j) - finite_or_zero(scan, top))
            exps += lane_sum(terms)
            if start <= label < start + count:
                picked = tile[label - start]
            if target.smoothing:
                products = weights = splat(real(scan.x, 0))
                for j in range(0, count, LANES):
                    weight = class_weights(scan, target, start + j, count - j)
                    products += where(lanes_below(count - j), weight * load(tile, j), 0)
                    weights += weight
                weighted, mass = weighted + lane_sum(products), mass + lane_sum(weights)
        if scan.chunks == 1:
            settle(scan, target, at.row, softmax_record(scan, top, exps, picked, weighted, mass), carry)
        else:
            record_chunk_total(scan, item, at, carry)
            keep_part(target, item, softmax_record(scan, top, exps, picked, weighted, mass))


def finish(arguments: Pointer, first: int, last: int, task: int) -> None:
    """Merge the chunks of each split row, lowering each chunk's logits by the total of the chunks before it."""
    scan, target = arguments[0]
    for row in range(first, last):
        label = label_of(target, row)
        top, picked = real(scan.x, -np.inf), real(scan.x, 0)
        exps = weighted = mass = 0.0
        for item in range(row * scan.chunks, (row + 1) * scan.chunks):
            top = max(top, real(scan.x, target.parts[item * PARTS + PEAK] - scan.sums[item * SUMS + BEFORE]))
        for chunk in range(scan.chunks):
            item = row * scan.chunks + chunk
            part, shift = item * PARTS, scan.sums[item * SUMS + BEFORE]
            peak = real(scan.x, target.parts[part + PEAK] - shift)
            exps += target.parts[part + EXPS] * math.exp(peak - finite_or_zero(scan, top))
            weighted += target.parts[part + WEIGHTED] - shift * target.parts[part + MASS]
            mass += target.parts[part + MASS]
            if label // scan.chunk == chunk:
                picked = real(scan.x, target.parts[part + PICKED] - shift)
        settle(scan, target, row, softmax_record(scan, top, exps, picked, weighted, mass), (0.0, 0.0))


def gradient(arguments: Pointer, first: int, last: int, task: int) -> None:
    """Walk each chunk backwards: rebuild a tile's logits, turn them into their gradient w, and scan that in reverse."""
    scan, target, out = arguments[0]
    tile, adjoint, zero = scratch(real(scan.x, 0)), scratch(real(scan.x, 0)), real(scan.x, 0)
    for item in range(first, last):
        at = work_item(scan, item)
        state, origin = at.row * STATE, at.row * scan.width
        label, top = label_of(target, at.row), target.state[state + TOP]
        factor, spread, pull = gradient_terms(scan, target, out.upstream, at.row)
        carry = (target.state[state + HIGH] + 0.0, target.state[state + LOW] + 0.0)
        after, along, radial = (0.0, 0.0), 0.0, zero
        if scan.chunks > 1:
            carry = (scan.sums[item * SUMS + BEFORE], scan.sums[item * SUMS + TOTAL])
            after = (out.sums[item * SUMS + AFTER], 0.0)
        if scan.normalize:  # The gradient of a cosine is orthogonal to x, so its part along x is removed below.
            radial = real(scan.x, out.sums[item * SUMS + SQUARES] * (at.scale / scan.gain))

        for start in range(last_tile_start(at), at.begin - 1, -TILE):
            stop = min(start + TILE, at.end)
            carry = (0.0, 0.0) if start == 0 else accumulate(carry, -sum_terms(scan, at.row, start, stop, tile))
            scan_tile(scan, at, start, carry, tile)
            total = dot = splat(zero)
            for j in range(start, stop, LANES):
                z = load(tile, j - start)
                w = factor * exp(minimum(0, z - top))
                if target.smoothing:
                    w -= spread * class_weights(scan, target, j, stop - j)
                w = where(lane_numbers(w) == (label - j if label < stop else -1), w - pull, w)
                store(tile, j - start, w)
                if not present(out.x):
                    total += w
                    dot += where(-np.inf < z, w * (z - read(scan.bias, j, stop - j) if present(scan.bias) else z), 0)
                if present(out.bias):
                    to = (task % out.copies if scan.chunks == 1 else at.row) * scan.classes + j
                    write(out.bias, to, read(out.bias, to, stop - j) + w, stop - j)
            if not present(out.x):
                after, along = accumulate(after, lane_sum(total)), along + lane_sum(dot)
                continue
            if scan.classes > scan.width and not scan.normalize:
                to_x = advance(out.x, origin + start)
                after = accumulate(
                    after, backproject_tile(scan, start, stop - start, after, at.scale, tile, to_x, tile)
                )
                continue
            if scan.classes > scan.width:
                after = accumulate(
                    after, backproject_tile(scan, start, stop - start, after, at.scale, tile, adjoint, tile)
                )
            stop = min(stop, scan.width)
            for j in range(start, stop, LANES):
                dx = load(adjoint, j - start) if scan.classes > scan.width else load(tile, j - start) * at.scale
                if scan.normalize:
                    dx -= radial * (read(scan.x, origin + j, stop - j) * real(scan.x, at.scale / scan.gain))
                write(out.x, origin + j, dx, stop - j)
        if not present(out.x):
            out.sums[item * SUMS + TOTAL], out.sums[item * SUMS + SQUARES] = after[0] + after[1], along


@inline
def class_weights(scan: Scan, target: Loss, j: int, count: int) -> Lanes:
    if present(target.weight):
        return read(target.weight, j, count)
    return where(lanes_below(count), splat(real(scan.x, 1)), 0)


@inline
def softmax_record(scan: Scan, top: Real, exps: float, picked: Real, weighted: float, mass: float) -> Softmax:
    return Softmax(top, real(scan.x, exps), picked, real(scan.x, weighted), real(scan.x, mass))
