"""A fitted estimator as plain values and arrays: what it hands to `save`, and what it gets back from `load`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, cast, namespace
from .._core.labels import as_labels
from .._core.rows import to_device_of
from .._solves.statistics import Sample, Statistics


class State(NamedTuple):
    """What an estimator exports."""

    facts: dict[str, Any]  # values that JSON can hold
    arrays: dict[str, Array | None]  # of any library; None is left out


@dataclass
class StoredState:
    """A state that was read from a file. Each array is checked as it is taken, since a file may have been edited.

    An array's `axes` have a letter or a name each, which stands for the same length throughout the state. The shared
    ones are d for features, c for candidate classes, s for seen classes and a for the width of the signatures.
    """

    facts: dict[str, Any]
    arrays: dict[str, np.ndarray]
    like: Array  # the model's arrays go to its library and device
    sizes: dict[str, int] = field(default_factory=dict)

    def __contains__(self, name: str) -> bool:
        return name in self.arrays

    def array(self, name: str, axes: Sequence[str], *, keep_dtype: bool = False) -> Array:
        """Finite floats on the model's device, in its widest type. With `keep_dtype`, float32 stays float32."""
        values = self.host(name, axes)
        placed = to_device_of(values, self.like)
        return cast(placed, namespace(placed).float32) if keep_dtype and values.dtype == np.float32 else placed

    def host(self, name: str, axes: Sequence[str], kind: str = "f") -> np.ndarray:
        """A NumPy array of finite floats, or of integers if `kind` is "i"."""
        values = self._shaped(name, axes)
        if not (values.dtype.kind == kind and np.isfinite(values).all()):
            raise ValueError(f"{name} must hold {'finite floats' if kind == 'f' else 'integers'}")
        return values

    def optional(self, name: str, axes: Sequence[str]) -> np.ndarray | None:
        return self.host(name, axes) if name in self else None

    def indices(self, name: str, axes: Sequence[str], least: int, end: int) -> np.ndarray:
        """Integers from `least` up to but without `end`."""
        values = self.host(name, axes, kind="i")
        if values.size and not least <= int(values.min()) <= int(values.max()) < end:
            raise ValueError(f"{name} holds a number that is out of range")
        return values

    def labels(self, name: str, axis: str) -> np.ndarray:
        """A vector of labels."""
        return as_labels(self._shaped(name, axis), name)

    def sorted_labels(self, name: str, axis: str) -> np.ndarray:
        """A vector of distinct labels in ascending order."""
        labels = self.labels(name, axis)
        if not np.array_equal(labels, np.unique(labels)):
            raise ValueError(f"{name} is not sorted and distinct")
        return labels

    def _shaped(self, name: str, axes: Sequence[str]) -> np.ndarray:
        if name not in self.arrays:
            raise ValueError(f"it has no array {name!r}")
        values = self.arrays[name]
        expected = tuple(self.sizes.setdefault(axis, n) for axis, n in zip(axes, values.shape, strict=False))
        if values.ndim != len(axes) or values.shape != expected:
            raise ValueError(f"{name} has shape {values.shape}, which does not fit the other arrays")
        return values


def export_statistics(statistics: Statistics) -> dict[str, Array | None]:
    arrays = {"labels": statistics.labels, "counts": statistics.counts, "sums": statistics.sums}
    if sample := statistics.sample:
        return arrays | {"rows": sample.rows, "row_scales": sample.scales, "row_labels": sample.labels}
    return arrays | {"gram": statistics.gram}


def restore_statistics(stored: StoredState, *, with_gram: bool) -> Statistics:
    gram = sample = None
    if with_gram and "rows" in stored:
        sample = Sample(stored.array("rows", "nd"), stored.host("row_scales", "n"), stored.labels("row_labels", "n"))
    elif with_gram:
        gram = stored.array("gram", "dd")
    labels, counts = stored.sorted_labels("labels", "z"), stored.host("counts", "z")
    return Statistics(labels, counts, stored.array("sums", "zd"), gram, sample)
