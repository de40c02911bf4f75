"""Random scoring problems for property tests, and their exact logits."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from . import reference
from .reference import magnitude

# JAX compiles each operation anew for each shape, so it gets few. The others get the edges of every block size.
SHAPES = st.tuples(
    st.sampled_from([(), (0,), (1,), (17,), (2, 3), (2, 0)]),
    st.one_of(st.integers(1, 70), st.sampled_from([127, 128, 255, 256, 257, 415, 416, 1023, 1024, 1025])),
).map(lambda pair: (*pair[0], pair[1]))
JAX_SHAPES = {"float64": (2, 3, 9), "float32": (3, 70)}
VALUES = st.one_of(st.just(0.0), st.floats(2**-10, 128, width=32), st.floats(-128, -(2**-10), width=32))


@st.composite
def problems(draw, lib, explicit=False):
    """x and the keyword arguments in NumPy, the same in `lib`, and x's type."""
    dtype = draw(st.sampled_from(["float32", "float64"] + ["float16"] * (lib.name not in ("strict", "jax"))))
    shape = JAX_SHAPES[dtype] if lib.name == "jax" else draw(SHAPES)
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    x = (draw(arrays("f4", shape, elements=VALUES)) if draw(st.booleans()) else rng.standard_normal(shape)).astype(
        dtype
    )
    options = {"radius": draw(st.sampled_from([1.0, 0.1, 7.5])), "normalize": draw(st.booleans())}
    classes = shape[-1] + 1
    if explicit:
        classes = 7 if lib.name == "jax" else draw(st.sampled_from([1, 7, 140]))
        options["prototypes"] = rng.standard_normal((classes, shape[-1]), "f4")
    if draw(st.booleans()):
        options["bias"] = np.where(rng.random(classes) < 0.3, -np.inf, rng.standard_normal(classes)).astype("f4")
        options["bias"][rng.integers(classes)] = 0
    moved = {name: lib.array(value) if isinstance(value, np.ndarray) else value for name, value in options.items()}
    return x, options, lib.array(x), moved, dtype


def exact(x, options):
    """The logits, and the size against which their errors count."""
    z, plain = reference.logits(x, **options), {**options, "bias": None}
    if "prototypes" in options:  # a product's error goes with its terms, which may cancel
        return z, magnitude(z, reference.logits(np.abs(x), **{**plain, "prototypes": np.abs(options["prototypes"])}))
    return z, magnitude(z, reference.logits(x, **plain))
