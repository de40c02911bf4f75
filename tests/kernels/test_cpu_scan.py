"""Kernels that write straight to their output stay within their own rows, whatever the order of the tasks."""

import numpy as np
import pytest

from maxsep_kernels.cpu import processor
from maxsep_kernels.cpu.sizes import LANES, MAX_SHORT_ROW, TILE
from maxsep_kernels.cpu.table import TABLE_SIZE
from maxsep_kernels.launch import Launcher

from .. import reference
from ..rig.host import GuardedMemory

# Every remainder of a transpose's four columns, the edges of short rows and of a tile, and the end of the table.
WIDTHS = [*range(1, 10), MAX_SHORT_ROW - 1, MAX_SHORT_ROW, TILE - 1, TILE, 2 * TILE + 5, TABLE_SIZE + TILE + 1]


def last_task_first(work, tasks, _threads):
    """A store that overshoots a task's rows then lands on finished results."""
    for task in reversed(range(tasks)):
        work(task)


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float16", marks=pytest.mark.slow)])
@pytest.mark.parametrize("k", WIDTHS)
def test_project_and_backproject_in_four_tasks(k, dtype, monkeypatch):
    monkeypatch.setattr(processor, "MIN_TASK_ELEMENTS", 1)
    memory, cpu = GuardedMemory(), processor.Cpu(lambda: 1, last_task_first)
    launcher = Launcher(memory, cpu, dtype)
    for rows in (8,) if k > TABLE_SIZE else (4 * LANES, 8 * LANES + 5, 12 * LANES):
        x = np.random.default_rng(k).standard_normal((rows, k)).astype(dtype)
        expected = np.array([reference.long_logits(row) for row in x])
        logits = launcher.project(x)
        reference.assert_close(logits, expected, dtype, reference.magnitude(expected, x), stored=True)
        expected = np.array([reference.long_backproject(row) for row in logits])
        scale = reference.magnitude(expected, logits)
        reference.assert_close(launcher.backproject(logits), expected, dtype, scale, stored=True)
    memory.check()


@pytest.mark.parametrize("k", [1, 2, 3, 4, 5, 9, 200, 2 * TILE])
def test_a_nan_row_leaves_its_neighbours_alone(k):
    launcher = Launcher(GuardedMemory(), processor.Cpu(), "float32")
    x = np.random.default_rng(k).standard_normal((3 * LANES, k), "f4")
    clean = launcher.project(x)
    x[1::2] = np.nan
    np.testing.assert_array_equal(launcher.project(x)[::2], clean[::2])
    adjoint = launcher.backproject(clean)
    clean[1::2] = np.nan
    np.testing.assert_array_equal(launcher.backproject(clean)[::2], adjoint[::2])


@pytest.mark.parametrize("k", [*range(1, 10), 33, 99, MAX_SHORT_ROW - 1, 300])
def test_a_rows_logits_do_not_depend_on_its_place(k):
    """The last rows of a task go through a buffer, and the others straight to the output."""
    row = np.random.default_rng(k).standard_normal(k, "f4")
    logits = Launcher(GuardedMemory(), processor.Cpu(), "float32").project(np.tile(row, (2 * LANES + 1, 1)))
    assert (logits == logits[0]).all()
