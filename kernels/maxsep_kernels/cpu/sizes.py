"""The sizes that CPU kernels are built around."""

LANES = 16  # of a vector: one AVX-512 register of float32, two of AVX2, four of NEON
TILE = 256  # logits between two updates of the wide carry: few enough for float32 to add them up well
SHORT = 128  # up to this many classes, each lane takes a row of its own
RUN = 32  # terms that such a lane adds one after another, before the sum joins a second one
AHEAD = 1024  # elements: the distance at which a prefetch covers the latency of memory
