"""Log-sum-exp and cross-entropy, and their gradient, without the logits ever leaving the registers."""

import numpy as np
from numba import cuda, int32, uint32

from ..contract import AFTER, BEFORE, HIGH, LOW, SQUARES, STATE, SUMS, TOP, TOTAL, Gradient, Loss, Scan
from ..scalars import (
    Carry,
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
from .groups import ALL, group_max, group_sum, thread
from .intrinsics import atomic_add, exp, itemsize, null, prefetch, registers, shared
from .sizes import MOST_ITEMS, WARP, Layout
from .tiles import (
    REGISTERS,
    add_tile,
    blank,
    block_scale,
    chunk_sum,
    finish_logits,
    prepare_registers,
    report_total,
    row_scale,
    scan_threads,
    scan_tile,
    unscan_tile,
    value_of,
)
from .variant import items, long_rows
from .work import (
    Work,
    class_items,
    ends_rows,
    extent,
    first_class,
    item_of,
    leads,
    locate,
    put_items,
    read_tile,
    row_of,
    rows_before,
    rows_in,
    start_reading,
    take_items,
    write_tile,
)


def loss(scan: Scan, target: Loss, layout: Layout) -> None:
    """Each thread keeps a running softmax of its own; they merge once, at the end of the row.

    The threads of a group take turns to keep a short row's label and result, so that all 32 settle their rows at once.
    """
    zero, work = real(scan.x, 0), locate_loss(scan, target, layout)
    regs = prepare_registers(scan, work, registers(zero, REGISTERS))
    scale, z, turn = block_scale(scan, work, regs.z), regs.z, int32(0 if long_rows() else thread() & (work.size - 1))
    top, picked, tile = real(scan.x, -np.inf), zero, start_reading(scan, work, 1)
    carry = exps = weighted = mass = (zero, zero)
    kept, label = (Softmax(top, zero, zero, zero, zero), carry), int32(-1)
    while tile < work.tiles:
        phase = int32(tile if long_rows() else tile & (work.size - 1))
        if phase == 0:
            label = label_in_chunk(work, label_of(target, row_of(work, int32(tile + turn))))
            if not long_rows() and present(target.labels):
                prefetch(advance(target.labels, row_of(work, int32(tile + turn + 2 * work.size))))
        carry = scan_tile(scan, work, tile, carry, scale, regs)
        if smoothed(scan, target):
            products, weights = weigh(scan, work, tile, z)
            weighted, mass = add_tile(scan, weighted, products), add_tile(scan, mass, weights)
        blank(scan, work, tile, z, -np.inf)
        place = label_place(work, tile, label if long_rows() else cuda.shfl_sync(ALL, label, thread() - turn + phase))
        picked = picked if long_rows() else zero
        if uint32(place) < uint32(items()):
            picked = item_at(z, place)

        old, top = top, max(top, z[0]) if long_rows() else z[0]
        for i in range(1, items()):
            top = max(top, z[i])
        if not long_rows():
            top = group_max(top, work.size)
        shift, terms = finite_or_zero(scan, top), zero
        for i in range(items()):
            terms += exp(z[i] - shift)
        fade = exp(old - shift)
        exps = add_tile(scan, (exps[0] * fade, exps[1] * fade), terms)

        if ends_rows(work, tile):
            products = value_of(weighted) if weighted[0] > real(scan.x, -np.inf) else weighted[0]  # an inactive class
            softmax = merge_threads(scan, target, work, Softmax(top, value_of(exps), picked, products, value_of(mass)))
            if long_rows():
                if leads(work, tile):
                    settle_chunk(scan, target, work, softmax, carry)
            else:
                kept, mine = (softmax, carry) if phase == turn else kept, int32(tile - phase + turn)
                if (phase == work.size - 1 or tile == work.tiles - 1) and work.group < rows_in(work, mine):
                    settle(scan, target, item_of(work, mine), kept[0], kept[1])
        tile = int32(tile + 1)


def gradient(scan: Scan, target: Loss, out: Gradient, layout: Layout) -> None:
    """Walk the tiles backwards: rebuild a tile's logits, turn them into their gradient, and scan that in reverse."""
    zero, work = real(scan.x, 0), locate_loss(scan, target, layout)
    regs = prepare_registers(scan, work, registers(zero, REGISTERS))
    scale, z, state = block_scale(scan, work, regs.z), regs.z, advance(target.state, work.row * STATE)
    carry, after, along = (state[HIGH], state[LOW]), (chunk_sum(scan, work, out.sums, AFTER), zero), (zero, zero)
    if scan.chunks > 1:
        carry = chunk_sum(scan, work, scan.sums, BEFORE) * scale, chunk_sum(scan, work, scan.sums, TOTAL) * scale

    tile = start_reading(scan, work, -1)
    while tile >= 0:
        row, x = row_of(work, tile), registers(zero, MOST_ITEMS)
        terms = gradient_terms(scan, target, out.upstream, row)
        top, label = target.state[row * STATE + TOP], label_in_chunk(work, label_of(target, row))
        read_tile(scan, work, tile, -1, z)
        scale = row_scale(scan, work, z, scale)
        before, total = scan_threads(scan, work, tile, regs)
        carry = (zero, zero) if work.begin + first_class(tile) == 0 else accumulate(carry, -total * scale)
        finish_logits(scan, work, tile, before, carry, scale, z)
        blank(scan, work, tile, z, -np.inf)

        if not present(out.x):
            total, dot = moments(scan, target, work, tile, z, top, label, terms)
            after, along = add_tile(scan, after, total), add_tile(scan, along, dot)
            if not long_rows() or tile == 0:
                total, dot = group_sum(value_of(after), work.size), group_sum(value_of(along), work.size)
                if leads(work, tile):
                    record = advance(out.sums, item_of(work, tile) * SUMS)
                    record[TOTAL], record[SQUARES] = total, dot
        else:
            differentiate(scan, target, work, tile, z, top, label, terms)
            if present(out.bias):
                add_to_bias(scan, out, work, tile, z)
            if scan.classes > scan.width:
                after = unscan_tile(scan, work, tile, after, scale, regs)
            else:
                for i in range(items()):
                    z[i] *= scale
            if scan.normalize:  # the gradient of a cosine is orthogonal to x
                inverse, item = scale / real(scan.x, scan.gain), work.number if long_rows() else row
                radial = real(scan.x, out.sums[item * SUMS + SQUARES]) * inverse
                take_items(scan, work, tile, x)
                for i in range(items()):
                    z[i] -= radial * (x[i] * inverse)
            write_tile(work, tile, z, out.x, scan.width)
        tile = int32(tile - 1)


@inline
def smoothed(scan: Scan, target: Loss) -> bool:
    return real(scan.x, target.smoothing) > real(scan.x, 0)


@inline
def locate_loss(scan: Scan, target: Loss, layout: Layout) -> Work:
    """Only label smoothing needs the weight of every class."""
    return locate(scan, layout, cuda.blockIdx.x, target.weight if smoothed(scan, target) else null(target.weight))


@inline
def label_in_chunk(work: Work, label: int) -> int:
    """The label's place in the chunk, or -1."""
    return int32(label - work.begin if 0 <= label - work.begin < work.length else -1)


@inline
def label_place(work: Work, tile: int, label: int) -> int:
    """From a label's place in the chunk, that among the thread's items; out of their range if it is not there."""
    return int32(label - first_class(tile) - work.offset)


@inline
def settle_chunk(scan: Scan, target: Loss, work: Work, softmax: Softmax, carry: Carry) -> None:
    if scan.chunks == 1:
        settle(scan, target, work.number, softmax, carry)
    else:
        report_total(scan, work, 0, carry)
        keep_part(target, work.number, softmax)


@inline
def item_at(z: Pointer, place: int) -> Real:
    """z[place], by selection: an index that is not constant would move z out of the registers."""
    found = z[0]
    for first in range(0, items(), 4):
        value = z[first]
        for i in range(1, 4):
            value = z[min(first + i, items() - 1)] if place & 3 == i else value
        found = value if place >= first else found
    return found


@inline
def class_weights(scan: Scan, work: Work, tile: int, weights: Pointer) -> Pointer:
    """Fill `weights` with those of the thread's classes, and with zeros past them."""
    given = class_items(work, tile, work.weight, work.layout.weight)
    for i in range(items()):
        weights[i] = given[i] if present(work.weight) else real(scan.x, 1)
    blank(scan, work, tile, weights, 0.0)
    return weights


@inline
def weigh(scan: Scan, work: Work, tile: int, z: Pointer) -> tuple[Real, Real]:
    """The thread's sum(weight * logit) and sum(weight)."""
    products = mass = real(scan.x, 0)
    weights = class_weights(scan, work, tile, registers(mass, MOST_ITEMS))
    blank(scan, work, tile, z, 0.0)
    for i in range(items()):
        products, mass = products + weights[i] * z[i], mass + weights[i]
    return products, mass


@inline
def merge_threads(scan: Scan, target: Loss, work: Work, mine: Softmax) -> Softmax:
    peak, exps, picked, weighted, mass = mine
    if long_rows():  # the threads of a short row share their peak already
        peak = group_max(mine.peak, work.size)
        exps *= exp(mine.peak - finite_or_zero(scan, peak))
    if smoothed(scan, target):
        weighted, mass = group_sum(weighted, work.size), group_sum(mass, work.size)
    return Softmax(peak, group_sum(exps, work.size), group_sum(picked, work.size), weighted, mass)


@inline
def differentiate(
    scan: Scan, target: Loss, work: Work, tile: int, z: Pointer, top: Real, label: int, terms: tuple[Real, Real, Real]
) -> None:
    """Replace the thread's logits by the loss's gradient for them."""
    (factor, spread, pull), place, zero = terms, label_place(work, tile, label), real(scan.x, 0)
    for i in range(items()):
        excess = z[i] - top
        z[i] = factor * exp(zero if excess > zero else excess) - (pull if i == place else zero)
    if smoothed(scan, target):
        weights = class_weights(scan, work, tile, registers(zero, MOST_ITEMS))
        for i in range(items()):
            z[i] -= spread * weights[i]


@inline
def moments(
    scan: Scan, target: Loss, work: Work, tile: int, z: Pointer, top: Real, label: int, terms: tuple[Real, Real, Real]
) -> tuple[Real, Real]:
    """The thread's sum(w) and sum(w * unbiased logit), where w is the gradient for its logits z."""
    total = dot = real(scan.x, 0)
    w = registers(total, MOST_ITEMS)
    for i in range(items()):
        w[i] = z[i]
    differentiate(scan, target, work, tile, w, top, label, terms)
    if present(scan.bias):
        bias = class_items(work, tile, scan.bias, work.layout.bias)
        for i in range(items()):
            z[i] -= bias[i]
    for i in range(items()):
        total, dot = total + w[i], dot + w[i] * z[i] if z[i] > real(scan.x, -np.inf) else dot
    return total, dot


@inline
def add_to_bias(scan: Scan, out: Gradient, work: Work, tile: int, w: Pointer) -> None:
    """Rows spread their atomic additions over the copies, a power of two of them, so that few meet at one address."""
    count, copy = extent(work, tile, scan.classes), (work.row + rows_before(work, tile)) & (out.copies - 1)
    put_items(work, int32((work.group * count + work.offset) * itemsize(w)), count, w, w)
    staged = advance(shared(real(scan.x, 0), int32(work.layout.scratch)), thread())
    mine = advance(out.bias, copy * scan.classes + work.begin + first_class(tile) + thread())
    left = int32(rows_in(work, tile) * count - thread())
    for i in range(items()):
        if i * WARP < left:
            atomic_add(advance(mine, i * WARP), staged[i * WARP])
