"""The memory that torch's tensors take during a call."""

from collections.abc import Callable

import numpy as np
import torch


def peak_tensor_bytes(function: Callable[[], object], device: str) -> int:
    """The most that torch holds at once during a call, beyond what it held before."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        function()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        function()
    changes = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    return int(np.cumsum([event.nbytes() for event in sorted(changes, key=lambda event: event.start_ns())]).max())
