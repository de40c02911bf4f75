"""The constants that the linker fixes for a kernel. Branches on them cost nothing. `build.encode` packs them."""

from numba import int32

from ..scalars import inline
from .intrinsics import linked_constant
from .sizes import WARP


@inline
def items() -> int:
    return int32(linked_constant() >> 5)


@inline
def level() -> int:
    return int32(linked_constant() >> 2 & 7)


@inline
def long_rows() -> bool:
    return linked_constant() & 2 != 0


@inline
def ampere() -> bool:
    """Whether the GPU has compute capability 8.0 or later."""
    return linked_constant() & 1 != 0


@inline
def tile_size() -> int:
    return int32(WARP * items())
