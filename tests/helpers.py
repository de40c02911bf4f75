"""Measuring a call's memory, and damaging a file's bytes."""

import tracemalloc


def peak_bytes(function, *arguments):
    """The most that NumPy and Python hold at once during a call, its result included."""
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def damaged(data, where, flip):
    """At the share `where` of the bytes, the bits of `flip` are inverted; with none, the bytes end there."""
    at = int(where * len(data))
    return data[:at] + bytes([data[at] ^ flip]) + data[at + 1 :] if flip else data[:at]
