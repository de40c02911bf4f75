"""The formats that are read, by the ending of a file's name, and the `FILE:KEY` notation."""

from pathlib import Path
from typing import NamedTuple

from .safety import UnsupportedError

TORCH = (".pt", ".pth")
ARCHIVES = (".npz", ".safetensors", *TORCH)  # several named arrays
ARRAYS = (".npy", *ARCHIVES)
TEXT = (".csv", ".tsv", ".txt", ".vec", ".data")
JSON_LINES = (".jsonl", ".ndjson", ".json")
PARQUET = (".parquet", ".pq")
WORKBOOK = (".xlsx", ".xlsm")
SHARDS = (*PARQUET, *JSON_LINES, *TEXT)  # what a folder may consist of
TABLES = (*SHARDS, *WORKBOOK)
PACKED = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}  # Arrow's name for each compression of text
ORIGIN = b"maxsep"  # the key in a Parquet file's metadata under which `embed` records its encoder and columns

_SPREADSHEET = "a spreadsheet in a format that is not read; save it as .xlsx or as 'CSV UTF-8'"
_HDF5 = "an HDF5 file; save its array as .npy"
_PICKLE = "a pickle, which is never loaded; save it as .npy or Parquet"
_ARROW = "an Arrow file; save it as Parquet"
NOT_READ = {
    **dict.fromkeys([".xls", ".xlsb", ".ods", ".numbers"], _SPREADSHEET),
    **dict.fromkeys([".h5", ".hdf5"], _HDF5),
    **dict.fromkeys([".pkl", ".pickle"], _PICKLE),
    **dict.fromkeys([".arrow", ".feather"], _ARROW),
    ".mat": "a MATLAB file, which is read only in an xlsa17 folder and below version 7.3; save its array as .npy",
}


def suffix_of(path: Path) -> str:
    """The ending in lower case. A text file may be compressed, and then the ending before that one counts."""
    suffix, inner = path.suffix.lower(), Path(path.stem).suffix.lower()
    return inner if suffix in PACKED and inner in (*TEXT, *JSON_LINES) else suffix


class Source(NamedTuple):
    """A file or a folder, and the array or column in it that the user named."""

    path: Path
    key: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Source":
        """From `FILE` or `FILE:KEY`. A colon may also be part of the path or of the key."""
        if not Path(text).exists():
            for colon in reversed([i for i, character in enumerate(text) if character == ":" and i]):
                path = Path(text[:colon])
                if suffix_of(path) in (*ARRAYS, *TABLES, *NOT_READ) or path.is_dir():
                    return cls(path, text[colon + 1 :])
        return cls(Path(text))

    def __str__(self) -> str:
        return str(self.path) if self.key is None else f"{self.path}:{self.key}"

    def is_table(self) -> bool:
        """Whether this is a table, as opposed to an array. Any other format is refused."""
        suffix = suffix_of(self.path)
        if self.path.is_dir() or suffix in TABLES:
            return True
        if suffix in ARRAYS:
            return False
        self.path.stat()  # a missing file is the plainer cause
        if suffix in NOT_READ:
            raise UnsupportedError(f"{self.path} is {NOT_READ[suffix]}")
        raise UnsupportedError(f"{self.path} has no known format: its name must end with {', '.join(ARRAYS + TABLES)}")

    def is_text(self) -> bool:
        """Whether --header and --separator could apply."""
        if not self.path.is_dir():
            return suffix_of(self.path) in (*TEXT, *WORKBOOK)
        suffixes = set(map(suffix_of, self.path.rglob("*")))
        return bool(suffixes & set(TEXT)) and not suffixes & set(PARQUET)
