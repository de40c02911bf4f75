"""Which files of a folder are the shards of one table. None is left out in silence.

pyarrow.dataset finds files too, but passes over broken links, and takes every other file for a shard.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from .formats import JSON_LINES, PARQUET, SHARDS, suffix_of
from .tables.cells import words

DATA = set(SHARDS) - {".json", ".txt"}  # those two more often describe the data
SPLIT = re.compile(r"[0-9]*(train|test|val|dev|eval)(id|idation|ing|set|data|s)?[0-9]*")
SPLIT_KEY = re.compile("split|set|stage|phase|fold|part", re.IGNORECASE)  # in label=train/, train is a class
NUMBERED = re.compile(r"(.*?)([0-9]+)[-_]of[-_]([0-9]+)")


def list_shards(folder: Path) -> tuple[list[Path], list[str]]:
    """The shards in name order, and the names of the other tables in the folder, which describe them."""
    files = list(_walk(folder))
    tables = shards = [file for file in files if suffix_of(file) in SHARDS]
    for preferred in (PARQUET, DATA):
        if chosen := [file for file in tables if suffix_of(file) in preferred]:
            shards = chosen
            break
    if not shards:
        raise ValueError(
            f"{folder} is a folder without Parquet, CSV or JSON Lines files; name the folder of the shards"
        )
    suffixes = {suffix_of(file) for file in shards}
    if len(suffixes) > 1 and not (suffixes <= set(PARQUET) or suffixes <= set(JSON_LINES)):
        raise ValueError(f"{folder} mixes {' and '.join(sorted(suffixes))} files; keep shards of one format in it")
    _refuse_splits(folder, shards)
    _refuse_strays(shards, sorted(set(files) - set(shards)))
    _refuse_gaps(shards)

    names = [file.parts for file in shards if "=" not in str(file.relative_to(folder))]
    if names != sorted(names, key=lambda parts: [re.sub("[0-9]+", lambda n: n[0].zfill(20), part) for part in parts]):
        warnings.warn(f"the shards of {folder} are read in name order, so 10 comes before 2", stacklevel=2)
    unread = [str(file.relative_to(folder)) for file in sorted(set(tables) - set(shards))]
    # Spark writes an empty text file for an empty partition.
    return [file for file in shards if file.stat().st_size or suffix_of(file) in PARQUET], unread


def _walk(folder: Path) -> Iterator[Path]:
    """Every file, without the markers and checksums whose names start with '_' or '.'."""
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if path.name.startswith(("_", ".")):
            continue
        if path.is_dir():
            yield from _walk(path)
        elif path.exists():
            yield path
        elif not path.suffix or suffix_of(path) in SHARDS:
            raise ValueError(f"{path} is a link to a file that does not exist; mend or remove it")


def _refuse_splits(folder: Path, shards: list[Path]) -> None:
    splits = set()
    for file in shards:
        parts = [
            part for part in file.relative_to(folder).parts if "=" not in part or SPLIT_KEY.search(part.split("=")[0])
        ]
        splits.add("-".join(sorted({found[1] for word in words(" ".join(parts)) if (found := SPLIT.fullmatch(word))})))
    if len(splits := splits - {""}) > 1:
        raise ValueError(f"{folder} mixes {' and '.join(sorted(splits))} files; give each split a folder of its own")


def _refuse_strays(shards: list[Path], others: list[Path]) -> None:
    """A shard at another depth may be a backup. A file that is named like the shards may be one in another format."""
    deepest = max(shards, key=_depth)
    highest = min([*shards, *(file for file in others if suffix_of(file) in DATA)], key=_depth)
    if _depth(deepest) > _depth(highest):
        raise ValueError(f"{deepest} lies deeper than {highest}; name the folder of the shards, or move one of them")
    stems, suffixes = {_stem(file) for file in shards}, {suffix_of(file) for file in shards}
    patterns = {re.sub("[0-9]+", "", stem) for stem in stems}
    for file in others:
        is_alike = re.sub("[0-9]+", "", _stem(file)) in patterns or suffixes & set(map(str.lower, file.suffixes))
        if is_alike and _stem(file) not in stems:
            raise ValueError(f"{file} looks like a shard, but not of {shards[0].name}'s format; convert or remove it")


def _depth(file: Path) -> int:
    return sum("=" not in part for part in file.parts[:-1])


def _stem(file: Path) -> str:
    return file.name.partition(".")[0]


def _refuse_gaps(shards: list[Path]) -> None:
    """Names such as 00001-of-00003 say how many shards there must be."""
    present = defaultdict(set)
    for file in shards:
        if found := NUMBERED.match(file.name):
            present[file.parent, found[1], found[3]].add(int(found[2]))
    for (folder, start, total), numbers in present.items():
        if len(numbers) < int(total):
            missing = next(n for n in range(int(total) in numbers, int(total) + 1) if n not in numbers)
            raise ValueError(
                f"{folder} lacks {start}{missing:0{len(total)}}-of-{total}; fetch it, or rename the shards that it has"
            )
