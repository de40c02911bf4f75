"""A fingerprint of the kernels' source, which names their entries in disk caches."""

import functools
import hashlib
from pathlib import Path


@functools.cache
def fingerprint(target: str) -> str:
    """Changes with any file that the kernels of `target` ('cpu' or 'cuda') are made from."""
    package = Path(__file__).parent
    files = sorted([*package.glob("*.py"), *package.glob(f"{target}/*.py")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
