"""The sizes that CUDA kernels are built around."""

OLDEST = (7, 5)  # the compute capability that all kernels are compiled for
WARP = 32
ITEMS = 13  # neighbouring classes in a lane's registers: odd, so that lanes read different banks of shared memory
TILE = WARP * ITEMS
WARPS = 8  # a block; with fewer, short rows would wait for blocks to be launched
TOPK_WARPS = 4  # `topk` keeps its lists in shared memory too, of which a block may declare 48 KB


def warps(kernel: str) -> int:
    return TOPK_WARPS if kernel == "topk" else WARPS


def resident_warps(kernel: str, dtype: str) -> int:
    """The warps a multiprocessor that the compiler must leave registers for: the most at which nothing spills."""
    return (16 if kernel in ("gradient", "finish") else 32) // (2 if dtype == "float64" else 1)
