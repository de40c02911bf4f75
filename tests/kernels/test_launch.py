"""The CPU kernels and the CUDA kernels, through their launchers, against dense float64 references.

Both run here between guard zones and into poisoned outputs; the CUDA ones on the rig, in both thread orders.
"""

import os

import numpy as np
import pytest
from scipy import special

from maxsep_gpu._backends.interface import ScoreOptions
from maxsep_gpu._backends.kernels import Kernels
from maxsep_kernels.cpu.processor import Cpu
from maxsep_kernels.cuda import plan

from .. import reference
from ..libraries import need
from ..reference import assert_best, assert_close, magnitude
from ..rig.host import GuardedMemory, stand_in

# (rows, k, chunk). A chunk of None leaves rows whole.
SHAPES = {
    "cpu": [
        *[
            (rows, k, None) for rows, k in [(1, 1), (16, 2), (17, 3), (33, 9), (5, 33), (15, 127)]
        ],  # a row a lane; groups of 16
        *[(3, k, None) for k in (128, 143, 144, 255, 256, 257, 600)],  # the edges of vectors and tiles
        *[(2, 600, chunk) for chunk in (7, 256, 300, 600)],  # split; the last chunk may hold the last class alone
    ],
    "cuda": [
        *[(rows, k, None) for rows, k in [(1, 1), (33, 9), (300, 10), (35, 16), (33, 24), (3, 32)]],  # a row a thread
        *[(rows, k, None) for rows, k in [(17, 33), (83, 99), (5, 127), (5, 256), (3, 399)]],  # 2 to 16 threads a row
        *[(rows, k, None) for rows, k in [(35, 543), (2, 1055)]],  # a warp a row, in a tile that is full
        *[(rows, k, None) for rows, k in [(2, 1056), (2, 2113), (1, 4400)]],  # two tiles; three; more than the stages
        *[(2, 2200, chunk) for chunk in (1056, 1101, 2200)],
        (1, 300, 4),  # more chunks than a warp of the merging block has threads
    ],
}
# One type is enough where the point is that the kernels compile and run at all.
DTYPES = os.environ.get("MAXSEP_TEST_DTYPES", "float32 float64 float16 bfloat16").split()
# The rig is slow, so the other types take one shape of each regime.
IN_EVERY_TYPE = [(33, 9, None), (35, 16, None), (17, 33, None), (5, 256, None), (2, 2113, None), (2, 2200, 1101)]
TARGETS = ["cpu", pytest.param("cuda", marks=pytest.mark.slow)]
CASES = [
    pytest.param(
        (target, *shape),
        id=f"{target}-{shape[0]}x{shape[1]}" + (f"-chunk{shape[2]}" if shape[2] else ""),
        marks=[pytest.mark.slow] * (target == "cuda"),
    )
    for target, shapes in SHAPES.items()
    for shape in shapes
]


@pytest.fixture(autouse=True)
def batched_tiles(monkeypatch):
    """A CUDA block takes several tiles of short rows, as it does for large inputs."""
    monkeypatch.setattr(plan, "tiles_a_block", lambda tiles, most, multiprocessors: min(most, max(1, tiles - 1)))
    monkeypatch.setattr("maxsep_kernels.cuda.processor.plan", plan.plan.__wrapped__)


def backends(target, chunk=None):
    """The kernels of a target, with rows split as asked."""
    cards = ({}, {"backwards": True, "capability": (7, 5)})  # the second has no asynchronous copies
    for kernels in [Kernels(GuardedMemory(), Cpu())] if target == "cpu" else [stand_in(**card) for card in cards]:
        kernels.processor.chunk = lambda rows, classes, rereads: min(chunk or classes, classes)
        yield kernels
        kernels.memory.check()


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        chosen = [
            pytest.param(*case.values, name, id=f"{case.id}-{name}", marks=[*case.marks, *slow_unless_float32(name)])
            for name in DTYPES
            for case in CASES
            if name == "float32" or case.values[0][0] == "cpu" or case.values[0][1:] in IN_EVERY_TYPE
        ]
        metafunc.parametrize(("case", "dtype"), chosen, indirect=True)
    elif "dtype" in metafunc.fixturenames:
        chosen = [pytest.param(name, marks=slow_unless_float32(name)) for name in DTYPES]
        metafunc.parametrize("dtype", chosen, indirect=True)


def slow_unless_float32(dtype):
    return [pytest.mark.slow] * (dtype != "float32")


@pytest.fixture
def dtype(request):
    if request.param == "bfloat16":
        need("ml_dtypes")
    return request.param


@pytest.fixture
def case(request, dtype):
    """Each backend, plain and with every option: (kernels, x, head, exact logits, the size of their terms)."""
    target, rows, k, chunk = request.param
    rng = np.random.default_rng(k)
    x = (rng.standard_normal((rows, k)) + 0.3).astype(dtype)
    x[1:2] = 0
    bias = rng.standard_normal(k + 1).astype(compute(dtype))
    bias[2::3] = -np.inf

    def runs():
        for head in (ScoreOptions(), ScoreOptions(2.5, True, bias)):
            z = reference.logits(x, radius=head.radius, normalize=head.normalize, bias=head.bias)
            scale = magnitude(z, reference.logits(x, radius=head.radius, normalize=head.normalize))
            for kernels in backends(target, chunk):
                yield kernels, x, head, z, scale

    return runs()


def compute(dtype):
    return "float64" if dtype == "float64" else "float32"


def test_project(case, dtype):
    for kernels, x, head, z, scale in case:
        assert_close(kernels.project(x, head), z, dtype, scale, stored=True)


def test_backproject(case, dtype):
    for kernels, _, head, z, _ in case:
        w = np.where(np.isfinite(z), z + 1, 0).astype(dtype)
        expected = head.radius * w.astype(np.float64) @ reference.helmert(w.shape[1] - 1)
        scale = magnitude(expected, w.astype(np.float64))
        assert_close(kernels.backproject(w, head.radius), expected, dtype, scale, stored=True)


def test_predict(case, dtype):
    for kernels, x, head, z, scale in case:
        indices, finite = kernels.predict(x, head, True)
        assert finite
        assert_best(None, indices[:, None], z, dtype, scale)


def test_topk(case, dtype):
    for kernels, x, head, z, scale in case:
        classes = z.shape[1]
        for n in {min(n, classes) for n in (1, 5, 16, 17)} | ({classes} if classes <= 150 else set()):
            values, indices, finite = kernels.topk(x, head, n, True)
            assert finite
            assert_best(values, indices, z, dtype, scale)


def test_logsumexp(case, dtype):
    for kernels, x, head, z, scale in case:
        expected = special.logsumexp(z, axis=1, keepdims=True)
        assert_close(kernels.logsumexp(x, head)[:, None], expected, dtype, scale + np.abs(expected))


@pytest.mark.parametrize("options", ["logsumexp", "plain", "weighted and smoothed"])
def test_loss_and_gradient(case, dtype, options):
    for kernels, x, head, z, scale in case:
        rng, (rows, classes) = np.random.default_rng(0), z.shape
        labels, weight, smoothing = rng.integers(classes, size=rows) // 3 * 3, None, 0.0
        labels[0], labels[2:3] = (classes - 1) // 3 * 3, -100
        upstream = rng.uniform(0.5, 1, rows).astype(compute(dtype))
        if options == "weighted and smoothed":
            weight, smoothing = rng.uniform(0.5, 1, classes).astype(compute(dtype)), 0.25
            if head.bias is not None:
                head = head._replace(bias=np.maximum(head.bias, -2))
                z = reference.logits(x, radius=head.radius, normalize=True, bias=head.bias)
        if options == "logsumexp":
            labels, expected, w = None, special.logsumexp(z, axis=1), special.softmax(z, axis=1)
        else:
            mass = reference.targets(classes, labels, weight, smoothing)
            expected = reference.losses(z, labels, weight, smoothing)
            w = mass.sum(axis=1, keepdims=True) * special.softmax(z, axis=1) - mass

        launcher, target = kernels.launcher(x, head), (labels, weight, smoothing, -100)
        losses, shares, state = launcher.loss(x, *target, keep=True)
        assert_close(losses[:, None], expected[:, None], dtype, scale + np.abs(expected[:, None]))
        if labels is not None:
            np.testing.assert_array_equal(shares, reference.targets(classes, labels, weight, 0.0).sum(axis=1))
        dx, dbias = launcher.gradient(x, *target, state, upstream, for_bias=True)
        exact = reference.gradients(x.astype(np.float64), upstream[:, None] * w, head.radius, head.normalize)
        assert_close(dx, exact[0], dtype, (1 + scale) * (1 + magnitude(exact[0])), stored=True)
        assert_close(dbias, exact[1], dtype, rows * (1 + scale.max()))


@pytest.mark.parametrize(
    ("target", "rows", "k", "chunk"), [pytest.param(*case.values[0], marks=case.marks) for case in CASES]
)
class TestInFloat32:
    def test_ready_scores(self, target, rows, k, chunk):
        """Few distinct values, so that ties abound and the order among them is known."""
        rng = np.random.default_rng(k)
        scores, bias = rng.integers(4, size=(rows, k)).astype("f4"), rng.integers(2, size=k).astype("f4")
        head, z, n = ScoreOptions(2.0, False, bias, False), 2.0 * scores.astype("f8") + bias, min(k, 20)
        for kernels in backends(target, chunk):
            np.testing.assert_array_equal(kernels.predict(scores, head, True)[0], z.argmax(axis=1))
            for count in (n, (n + 3) // 4):
                expected = np.argsort(-z, axis=1, kind="stable")[:, :count]
                np.testing.assert_array_equal(kernels.topk(scores, head, count, True)[1], expected)
            launcher = kernels.launcher(scores, head)
            sums, _, state = launcher.loss(scores, None, None, 0.0, 0, keep=True)
            np.testing.assert_allclose(sums, special.logsumexp(z, axis=1), rtol=1e-6, atol=1e-6)
            dx, _ = launcher.gradient(scores, None, None, 0.0, 0, state, np.ones(rows, "f4"), for_bias=False)
            np.testing.assert_allclose(dx, 2 * special.softmax(z, axis=1), rtol=1e-5)

    @pytest.mark.parametrize("poison", [np.nan, np.inf, -np.inf])
    def test_a_bad_row_is_flagged_and_touches_no_other(self, target, rows, k, chunk, poison):
        x = np.random.default_rng(k).standard_normal((rows, k), "f4")
        z, n = reference.logits(x), min(k + 1, 17)
        x[-1, k - 1 if np.isnan(poison) else k // 2] = poison
        for kernels in backends(target, chunk):
            logits, sums = kernels.project(x, ScoreOptions()), kernels.logsumexp(x, ScoreOptions())
            assert not np.isfinite(logits[-1]).all()
            assert not np.isfinite(sums[-1]) and np.isfinite(sums[:-1]).all()  # noqa: PT018
            assert_close(logits[:-1], z[:-1], "float32")
            selections = [kernels.topk(x, ScoreOptions(), count, True)[1:] for count in (2, n)]
            for indices, finite in (kernels.predict(x, ScoreOptions(), True), *selections):
                indices = indices.reshape(rows, -1)
                assert not finite
                assert ((indices >= 0) & (indices <= k)).all()
                assert_best(None, indices[:-1], z[:-1], "float32")

    @pytest.mark.parametrize("label", [-1, 2**31, -(2**62), 2**63 - 1])
    def test_a_stray_label_gives_nan(self, target, rows, k, chunk, label):
        x, labels, weight = np.ones((rows, k), "f4"), np.zeros(rows, "i8"), np.ones(k + 1, "f4")
        labels[-1] = k + 1 if label == 2**31 else label
        for kernels in backends(target, chunk):
            launcher = kernels.launcher(x, ScoreOptions())
            losses, _, state = launcher.loss(x, labels, weight, 0.0, -100, keep=True)
            dx, _ = launcher.gradient(x, labels, weight, 0.0, -100, state, np.ones(rows, "f4"), for_bias=False)
            np.testing.assert_array_equal(np.isnan(losses), labels != 0)
            np.testing.assert_array_equal(np.isnan(dx).any(axis=1), labels != 0)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("chunk", [None, 30_000])
def test_long_running_sums(target, chunk, dtype):
    """Equal terms round the same way every time: the worst case for a scan."""
    k = 200_000
    x = (0.1 / reference.coefficients(k)[1] / 2**4).astype(dtype)[None]
    z, w = reference.long_logits(x[0].astype(np.float64))[None], np.full((1, k + 1), 0.1, dtype)
    kernels = next(backends(target, chunk))
    assert_close(kernels.project(x, ScoreOptions()), z, dtype, stored=True)
    assert_best(*kernels.topk(x, ScoreOptions(), 3, True)[:2], z, dtype)
    g = reference.long_backproject(w[0].astype(np.float64))[None]
    assert_close(kernels.backproject(w, 1.0), g, dtype, 0.1, stored=True)


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("half", [name for name in DTYPES if name.endswith("16")])
def test_every_half_value_survives_and_rounds_to_even(target, half):
    """For k = 1 the logits are x + bias and -x + bias."""
    need("ml_dtypes")
    kernels = next(backends(target))
    x = np.arange(2**16, dtype=np.uint16).view(half)[:, None]
    with np.errstate(all="ignore"):
        wide = kernels.topk(x, ScoreOptions(simplex=False), 1, False)[0]
        np.testing.assert_array_equal(wide[np.isfinite(wide)], x.astype("f4")[np.isfinite(x.astype("f4"))])
        middles = (x[:-1:7].astype("f4") / 2 + x[1::7].astype("f4") / 2)[:, 0]
        values = np.concatenate([middles, np.nextafter(middles, np.inf), np.nextafter(middles, -np.inf), [65520, 1e38]])
        rounded = kernels.project(np.zeros((1, len(values) - 1), half), ScoreOptions(bias=values.astype("f4")))[0]
        np.testing.assert_array_equal(rounded.astype("f4"), values.astype("f4").astype(half).astype("f4"))


@pytest.mark.slow
@pytest.mark.parametrize("k", [16, 99, 1100])
@pytest.mark.parametrize("skew", [1, 3])
def test_cuda_arrays_that_start_inside_a_vector(k, skew, dtype):
    kernels, rng = stand_in(), np.random.default_rng(k)
    x = kernels.memory.pack(rng.standard_normal(skew + 35 * k).astype(dtype))[skew:].reshape(35, k)
    bias = kernels.memory.pack(rng.standard_normal(skew + k + 1).astype(compute(dtype)))[skew:]
    assert_close(kernels.project(x, ScoreOptions(bias=bias)), reference.logits(x, bias=bias), dtype, stored=True)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("k", "chunk"), [(1, None), (2200, None), (2200, 1056)])
def test_smoothing_over_an_inactive_class_is_an_infinite_loss(target, k, chunk):
    x, bias = np.ones((1, k), "f4"), np.append(-np.inf, np.zeros(k)).astype("f4")
    launcher = next(backends(target, chunk)).launcher(x, ScoreOptions(bias=bias))
    assert launcher.loss(x, np.array([1]), None, 0.2, -100, keep=False)[0] == np.inf


@pytest.mark.slow
def test_cuda_gradient_of_whole_rows_after_a_loss_of_split_ones():
    """A GPU splits more readily for a pass that reads a row only once."""
    kernels, x, labels = stand_in(), np.random.default_rng(0).standard_normal((2, 2500), "f4") + 1, np.array([7, 2400])
    kernels.processor.chunk = lambda rows, classes, rereads: classes if rereads else 1056
    launcher, z = kernels.launcher(x, ScoreOptions(2.0)), reference.logits(x, radius=2.0)
    state = launcher.loss(x, labels, None, 0.0, -100, keep=True)[2]
    dx = launcher.gradient(x, labels, None, 0.0, -100, state, np.ones(2, "f4"), for_bias=False)[0]
    w = special.softmax(z, axis=1) - reference.targets(2501, labels, None, 0.0)
    assert_close(dx, reference.gradients(x, w, 2.0, False)[0], "float32")
