"""The sizes that CPU kernels are built around."""

LANES = 16  # Numbers in a vector: one AVX-512 register of float32, two of AVX2, or four of NEON.
CACHE_LINE = 64  # Bytes.
TILE = 256  # Logits between two updates of the float64 carry: few enough for float32 to sum them accurately.
MAX_SHORT_ROW = 128  # Rows of up to this many classes are scored LANES at a time, one row in each lane.
PARTIAL_SUM_TERMS = 32  # Such a lane sums its terms in blocks of this many (a multiple of 4) to limit rounding.
PREFETCH_DISTANCE = 1024  # Elements between a prefetch and its use: enough to cover the latency of main memory.
