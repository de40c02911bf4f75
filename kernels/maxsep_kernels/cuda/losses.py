"""Log-sum-exp and cross-entropy, and their gradient, without the logits ever leaving the registers."""

import numpy as np
from numba import cuda, int32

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
    Gradient,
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
from .intrinsics import atomic_add, exp, registers, shared
from .lanes import ALL, group_max, group_sum, lane
from .scan import STAGE, lane_items
from .sizes import ITEMS, TILE, WARP
from .tiles import (
    Item,
    blank,
    chunk_carry,
    extent,
    finish_logits,
    last_tile,
    leads,
    locate,
    read_tile,
    report_total,
    row_of,
    scale_of,
    scan_lanes,
    scan_tile,
    stage_classes,
    unload,
    unscan_tile,
    warp_number,
    write_tile,
)


def loss(scan: Scan, target: Loss, level: int) -> None:
    """Each lane keeps a running softmax of its own; they merge once, at the end."""
    zero = real(scan.x, 0)
    at, z = locate(scan, level, shared(zero, STAGE)), registers(zero)
    if at.rows <= 0:
        return
    scale, label, start = scale_of(scan, at, z), label_place(target, at), int32(0)
    top, picked = real(scan.x, -np.inf), zero
    carry = exps = weighted = mass = (zero, zero)
    while start < at.length:
        carry = scan_tile(scan, at, start, carry, scale, z)
        if real(scan.x, target.smoothing) > zero:
            products, weights = weigh(scan, target, at, start, z)
            weighted, mass = accumulate(weighted, products), accumulate(mass, weights)
        blank(scan, at, start, z, -np.inf)
        place = int32(label - start - at.offset)
        if 0 <= place < ITEMS:
            for i in range(ITEMS):
                picked = z[i] if i == place else picked
        old = top
        for i in range(ITEMS):
            top = max(top, z[i])
        shift, terms = finite_or_zero(scan, top), zero
        for i in range(ITEMS):
            terms += exp(z[i] - shift)
        fade = exp(old - shift)
        exps, start = accumulate((exps[0] * fade, exps[1] * fade), terms), int32(start + TILE)

    peak = group_max(top, at.size)
    total = group_sum((exps[0] + exps[1]) * exp(top - finite_or_zero(scan, peak)), at.size)
    size = at.size if present(target.labels) else int32(1)
    products, weights = group_sum(weighted[0] + weighted[1], size), group_sum(mass[0] + mass[1], size)
    softmax = Softmax(peak, total, group_sum(picked, size), products, weights)
    if leads(at):
        if scan.chunks == 1:
            settle(scan, target, at.number, softmax, carry)
        else:
            report_total(scan, at, carry, scale)
            keep_part(target, at.number, softmax)


def finish(scan: Scan, target: Loss, level: int) -> None:
    """Merge the chunks of each row, each lowered by the carry that it lacked."""
    row, zero = warp_number(), real(scan.x, 0)
    if row >= scan.rows:
        return
    begin, end = lane_items(scan, row)
    top = real(scan.x, -np.inf)
    for item in range(begin, end):
        top = max(top, real(scan.x, target.parts[item * PARTS + PEAK] - scan.sums[item * SUMS + BEFORE]))
    top = group_max(top, WARP)
    exps = picked = weighted = mass = 0.0
    for item in range(begin, end):
        part, shift = advance(target.parts, item * PARTS), scan.sums[item * SUMS + BEFORE]
        exps += part[EXPS] * exp(real(scan.x, part[PEAK] - shift) - finite_or_zero(scan, top))
        weighted, mass = weighted + part[WEIGHTED] - shift * part[MASS], mass + part[MASS]
        if 0 <= label_of(target, row) - (item - row * scan.chunks) * scan.chunk < scan.chunk:
            picked = part[PICKED] - shift
    softmax = Softmax(top, merged(scan, exps), merged(scan, picked), merged(scan, weighted), merged(scan, mass))
    if lane() == 0:
        settle(scan, target, row, softmax, (zero, zero))


def gradient(scan: Scan, target: Loss, out: Gradient, level: int) -> None:
    """Walk each chunk backwards: rebuild a tile's logits, turn them into their gradient w, and scan that in reverse."""
    zero = real(scan.x, 0)
    at, z, w = locate(scan, level, shared(zero, STAGE)), registers(zero), registers(zero)
    if at.rows <= 0:
        return
    scale, label, state = scale_of(scan, at, z), label_place(target, at), advance(target.state, row_of(at) * STATE)
    factor, spread, pull = gradient_terms(scan, target, out.upstream, row_of(at))
    top, carry = state[TOP], (state[HIGH], state[LOW])
    after, along = chunk_carry(scan, at, out.sums, AFTER), (zero, zero)
    if scan.chunks > 1:
        carry = (chunk_carry(scan, at, scan.sums, BEFORE)[0], chunk_carry(scan, at, scan.sums, TOTAL)[0])
    inverse, radial = scale / real(scan.x, scan.gain), zero
    if scan.normalize and at.group < at.rows:  # the part of the gradient along x, which a cosine does not feel
        radial = real(scan.x, out.sums[at.number * SUMS + SQUARES]) * inverse

    start = last_tile(at)
    while start >= 0:
        read_tile(scan, at, start, -TILE, z)
        before, total = scan_lanes(scan, at, start, z)
        carry = (zero, zero) if at.begin + start == 0 else accumulate(carry, -total)
        finish_logits(scan, at, start, before, carry, scale, z)
        blank(scan, at, start, z, -np.inf)
        place = int32(label - start - at.offset)
        for i in range(ITEMS):
            excess = z[i] - top
            w[i] = factor * exp(zero if excess > zero else excess) - (pull if i == place else zero)
        if real(scan.x, target.smoothing) > zero:
            weights = class_weights(scan, target, at, start)
            for i in range(ITEMS):
                w[i] -= spread * weights[i]

        if not present(out.x):
            total, dot = moments(scan, at, start, z, w)
            after, along = accumulate(after, total), accumulate(along, dot)
        else:
            if present(out.bias):
                add_to_bias(scan, out, at, start, w)
            if scan.classes > scan.width:
                after = unscan_tile(scan, at, start, after, scale, w)
            else:
                for i in range(ITEMS):
                    w[i] *= scale
            if scan.normalize:
                read_tile(scan, at, start, -TILE, z)
                for i in range(ITEMS):
                    w[i] -= radial * (z[i] * inverse)
            write_tile(at, start, w, out.x, scan.width)
        start = int32(start - TILE)

    if not present(out.x):
        total, dot = group_sum(after[0] + after[1], at.size), group_sum(along[0] + along[1], at.size)
        if leads(at):
            out.sums[at.number * SUMS + TOTAL], out.sums[at.number * SUMS + SQUARES] = total, dot


@inline
def label_place(target: Loss, at: Item) -> int:
    """The label's place in the chunk, or -1."""
    place = label_of(target, row_of(at)) - at.begin
    return int32(place if 0 <= place < at.length else -1)


@inline
def class_weights(scan: Scan, target: Loss, at: Item, start: int) -> Pointer:
    """The weights of the lane's classes, and zeros past them."""
    if present(target.weight):
        return stage_classes(at, start, target.weight, scan.classes)
    cuda.syncwarp(ALL)
    for i in range(ITEMS):
        at.stage[i * WARP + lane()] = real(scan.x, i * WARP + lane() < at.length - start)
    cuda.syncwarp(ALL)
    return advance(at.stage, at.offset)


@inline
def weigh(scan: Scan, target: Loss, at: Item, start: int, z: Pointer) -> tuple[Real, Real]:
    """The lane's sum(weight * logit) and sum(weight)."""
    weights, products, mass = class_weights(scan, target, at, start), real(scan.x, 0), real(scan.x, 0)
    for i in range(ITEMS):
        products, mass = products + weights[i] * z[i], mass + weights[i]
    return products, mass


@inline
def merged(scan: Scan, value: float) -> Real:
    return real(scan.x, group_sum(value, WARP))


@inline
def moments(scan: Scan, at: Item, start: int, z: Pointer, w: Pointer) -> tuple[Real, Real]:
    """The lane's sum(w) and sum(w * unbiased logit)."""
    if present(scan.bias):
        bias = stage_classes(at, start, scan.bias, scan.classes)
        for i in range(ITEMS):
            z[i] -= bias[i]
    total = dot = real(scan.x, 0)
    for i in range(ITEMS):
        total, dot = total + w[i], dot + w[i] * z[i] if z[i] > real(scan.x, -np.inf) else dot
    return total, dot


@inline
def add_to_bias(scan: Scan, out: Gradient, at: Item, start: int, w: Pointer) -> None:
    """Rows spread their atomic additions over the copies, a power of two of them, so that few meet at one address."""
    left = unload(at, extent(at, start, scan.classes), w)
    mine = advance(out.bias, (at.first_row & (out.copies - 1)) * scan.classes + at.begin + start + lane())
    for i in range(ITEMS):
        if i * WARP < left:
            atomic_add(advance(mine, i * WARP), at.stage[i * WARP + lane()])
