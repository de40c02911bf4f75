"""The scalar code that CPU and CUDA kernels share. It stays in the compute type, for float64 is slow on most GPUs."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from .contract import EXPS, FACTOR, HIGH, LOW, MASS, PARTS, PEAK, PICKED, STATE, TOP, WEIGHTED, Best, Loss, Scan

Pointer: TypeAlias = Any
Real: TypeAlias = Any  # a number of the compute type
Carry: TypeAlias = tuple[Any, Any]  # a sum, and what its rounding lost

inline = register_jitable(forceinline=True)


class Softmax(NamedTuple):
    """A chunk's or a row's record, as `Loss.parts` holds it."""

    peak: Real
    exps: Real
    picked: Real
    weighted: Real
    mass: Real


def computed(pointer: Any) -> Any:
    """The Numba type that a pointer's elements are computed in."""
    return types.float32 if pointer.dtype in (types.int16, types.uint16) else pointer.dtype


@intrinsic
def real(_: Any, pointer: Any, value: Any) -> Any:
    """A number in the compute type of a pointer's elements."""
    kind = computed(pointer)
    return kind(pointer, value), lambda context, builder, sig, args: context.cast(builder, args[1], value, kind)


@intrinsic
def advance(_: Any, pointer: Any, by: Any) -> Any:
    return pointer(pointer, types.int64), lambda context, builder, sig, args: builder.gep(args[0], [args[1]])


@intrinsic
def present(_: Any, pointer: Any) -> Any:
    return types.boolean(pointer), lambda context, builder, sig, args: cgutils.is_not_null(builder, args[0])


@inline
def accumulate(carry: Carry, term: Real) -> Carry:
    """Knuth's two-sum: even float64 drifts past 1e-12 over ten million terms. An overflow ends as NaN."""
    total = carry[0] + term
    virtual = total - carry[0]
    return total, carry[1] + ((carry[0] - (total - virtual)) + (term - virtual))


@inline
def source(scan: Scan, best: Best, row: int, column: int) -> int:
    """The class that a column stands for."""
    return best.sources[row * scan.width + column] if present(best.sources) else column


@inline
def shift_winners(best: Best, item: int, shift: Real) -> None:
    """Lower a chunk's winners. Rounding may make neighbours equal, and then the lower class must stand first."""
    for rank in range(item * best.n, (item + 1) * best.n):
        value, index, to = best.values[rank] - shift, best.indices[rank], rank
        while to > item * best.n and best.values[to - 1] == value and best.indices[to - 1] > index:
            best.indices[to] = best.indices[to - 1]
            to -= 1
        best.values[rank], best.indices[to] = value, index


@inline
def finite_or_zero(scan: Scan, top: Real) -> Real:
    """What to subtract before exp. With no active class, -inf - -inf would be NaN."""
    return top if top > real(scan.x, -np.inf) else real(scan.x, 0)


@inline
def label_of(target: Loss, row: int) -> int:
    return target.labels[row] if present(target.labels) else -1


@inline
def label_weight(scan: Scan, target: Loss, label: int) -> Real:
    """0 for an ignored label, and NaN for one out of range."""
    if label == target.ignore_index:
        return real(scan.x, 0)
    if not 0 <= label < scan.classes:
        return real(scan.x, np.nan)
    return target.weight[label] if present(target.weight) else real(scan.x, 1)


@inline
def label_masses(scan: Scan, target: Loss) -> tuple[Real, Real]:
    """The target's mass on the label, and on every class, before class weights."""
    smoothing = real(scan.x, target.smoothing)
    return real(scan.x, 1) - smoothing, smoothing / real(scan.x, scan.classes)


@inline
def keep_part(target: Loss, item: int, softmax: Softmax) -> None:
    part = advance(target.parts, item * PARTS)
    part[PEAK], part[EXPS], part[PICKED], part[WEIGHTED], part[MASS] = softmax


@inline
def settle(scan: Scan, target: Loss, row: int, softmax: Softmax, carry: Carry) -> None:
    """Write a row's loss, and what its gradient will need."""
    zero, top, rest = real(scan.x, 0), finite_or_zero(scan, softmax.peak), math.log(softmax.exps)
    value, mass = top + rest, real(scan.x, 1)
    if present(target.labels):
        share, (own, spread) = label_weight(scan, target, target.labels[row]), label_masses(scan, target)
        value = own * share * ((top - softmax.picked) + rest)
        if spread > zero:
            value += spread * ((top * softmax.mass - softmax.weighted) + rest * softmax.mass)
        value = zero if target.labels[row] == target.ignore_index else value
        target.shares[row], mass = share, own * share + spread * softmax.mass
    target.losses[row] = value
    if present(target.state):
        state, high = advance(target.state, row * STATE), real(scan.x, carry[0])
        state[TOP], state[FACTOR] = top, zero if softmax.exps == zero else mass / softmax.exps
        state[HIGH], state[LOW] = high, (carry[0] - high) + carry[1]


@inline
def gradient_terms(scan: Scan, target: Loss, upstream: Pointer, row: int) -> tuple[Real, Real, Real]:
    """The logits' gradient is factor * exp(logit - top) - spread * weight, less `pull` at the label."""
    seed, pull = upstream[row], real(scan.x, 0)
    own, spread = label_masses(scan, target)
    if present(target.labels):
        seed = real(scan.x, 0) if target.labels[row] == target.ignore_index else seed
        pull = seed * own * label_weight(scan, target, target.labels[row])
    return seed * target.state[row * STATE + FACTOR], seed * spread, pull
