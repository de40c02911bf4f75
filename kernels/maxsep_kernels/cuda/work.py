"""Which rows a block works on, and how their tiles travel between global memory and the threads' registers.

A block is one warp. It reads one flat range of x, a *tile* at a time. Short rows fit in a tile: each has a group of
threads, and the block takes a batch of tiles. A long row, or a chunk of one, has the whole warp and a block to itself.
Several tiles are always on their way to shared memory, from which each thread takes its neighbouring items.
"""

from typing import NamedTuple

from numba import cuda, int32, int64, uint32

from ..contract import Scan
from ..scalars import Pointer, advance, inline, present, real
from .copies import await_oldest, end_stage, pitch, start_load, store
from .groups import ALL, thread
from .intrinsics import itemsize, narrow, select_by_bit, shared, skew, widen
from .sizes import VECTOR, WARP, Layout
from .variant import ampere, items, level, long_rows, tile_size


class Work(NamedTuple):
    """A thread's view of its block's work."""

    layout: Layout
    row: int  # the block's first
    rows: int
    number: int  # of the block's first work item
    begin: int  # the chunk's first class
    length: int  # and its number of classes
    size: int  # threads in a group
    group: int
    offset: int  # of the thread's items in its row's part of a tile
    height: int  # rows in a tile
    tiles: int
    x: Pointer  # the block's range of x
    elements: int  # in that range
    stride: int  # in a whole tile
    near_end: bool  # whether the range ends within a vector of the end of x
    weight: Pointer  # class weights that are loaded with each tile, if any


@inline
def locate(scan: Scan, layout: Layout, block: int, weight: Pointer) -> Work:
    size, height = int32(1 << level()), int32(WARP >> level())
    if long_rows():
        row = int64(uint32(block) // uint32(scan.chunks))
        number, rows, begin = int64(block), int32(1), (block - row * scan.chunks) * scan.chunk
        length = int32(min(scan.chunk, scan.classes - begin))
        tiles = int32(uint32(length + tile_size() - 1) // uint32(tile_size()))
    else:
        number = row = int64(block) * int32(layout.batch * height)
        rows, begin, length = int32(min(layout.batch * height, scan.rows - row)), 0, int32(scan.classes)
        tiles = int32((rows + height - 1) >> (5 - level()))
    offset = int32((thread() & (size - 1)) * items())
    start, stride = row * scan.width + begin, int32(tile_size() if long_rows() else height * scan.width)
    count = int32(rows * min(length, scan.width - begin))
    flat = advance(scan.x, start), count, stride, start + count + VECTOR > scan.rows * scan.width
    group = int32(thread() >> level())
    return Work(layout, row, rows, number, begin, length, size, group, offset, height, tiles, *flat, weight)


@inline
def first_class(tile: int) -> int:
    """The place of a tile in its chunk."""
    return int32(tile * tile_size() if long_rows() else 0)


@inline
def rows_before(work: Work, tile: int) -> int:
    return int32(0 if long_rows() else tile * work.height)


@inline
def rows_in(work: Work, tile: int) -> int:
    return min(work.height, int32(work.rows - rows_before(work, tile)))


@inline
def ends_rows(work: Work, tile: int) -> bool:
    return not long_rows() or tile == work.tiles - 1


@inline
def leads(work: Work, tile: int) -> bool:
    """Whether this thread writes its group's results. A group past the last row computes on garbage and writes none."""
    return (work.offset == 0) & (work.group < rows_in(work, tile))


@inline
def item_of(work: Work, tile: int) -> int:
    return work.number + int32(rows_before(work, tile) + work.group)


@inline
def row_of(work: Work, tile: int) -> int:
    """A group past the last row reads that row's label and state."""
    return work.row + min(int32(rows_before(work, tile) + work.group), int32(work.rows - 1))


@inline
def extent(work: Work, tile: int, width: int) -> int:
    """How many entries of a row of `width` lie in a tile."""
    if not long_rows():
        return int32(width)
    return min(tile_size(), int32(int32(min(work.length, width - work.begin)) - first_class(tile)))


@inline
def tile_of(work: Work, tile: int, matrix: Pointer, width: int) -> Pointer:
    """Where a tile starts in an array with rows of `width`."""
    ahead = uint32(rows_before(work, tile) * width + first_class(tile))
    return advance(advance(matrix, work.row * width + work.begin), ahead)


@inline
def input_buffer(work: Work, tile: int) -> int:
    return int32((tile & (work.layout.stages - 1)) * work.layout.slot)


@inline
def class_buffer(work: Work, tile: int, per_class: Pointer, buffers: int) -> int:
    """Short rows have the same classes in every tile, and so one buffer."""
    stage = tile & (work.layout.stages - 1) if long_rows() else 0
    return int32(buffers + stage * (tile_size() * itemsize(per_class) + VECTOR))


@inline
def request_classes(scan: Scan, work: Work, tile: int) -> None:
    """Start to load the bias and the class weights of a tile."""
    first, count = work.begin + first_class(tile), extent(work, tile, scan.classes)
    if present(scan.bias):
        start_load(class_buffer(work, tile, scan.bias, work.layout.bias), advance(scan.bias, first), count, 0, True)
    if present(work.weight):
        start_load(class_buffer(work, tile, scan.bias, work.layout.weight), advance(work.weight, first), count, 0, True)


@inline
def request(scan: Scan, work: Work, tile: int) -> None:
    """Start to load a tile, if the block has it."""
    if uint32(tile) < uint32(work.tiles):
        before = int32(tile * work.stride)
        count, pad = min(work.stride, int32(work.elements - before)), padding(work.layout.pad_in)
        start_load(input_buffer(work, tile), advance(work.x, uint32(before)), count, pad, work.near_end)
        if long_rows():
            request_classes(scan, work, tile)
    end_stage()


@inline
def padding(pad: int) -> int:
    return int32(pad if level() < 5 else 0)


@inline
def start_reading(scan: Scan, work: Work, step: int) -> int:
    """Fill the pipeline for a walk forwards (`step` 1) or backwards (-1). Returns the walk's first tile."""
    first, stage = int32(0 if step > 0 else work.tiles - 1), int32(0)
    cuda.syncwarp(ALL)
    if not long_rows():
        request_classes(scan, work, first)
    while stage < int32(work.layout.stages - 1):
        request(scan, work, int32(first + stage * step))
        stage = int32(stage + 1)
    return first


@inline
def read_tile(scan: Scan, work: Work, tile: int, step: int, z: Pointer) -> None:
    """Wait for the walk's next tile and take the thread's items. The buffer of the tile before it is filled anew."""
    cuda.syncwarp(ALL)
    request(scan, work, int32(tile + (work.layout.stages - 1) * step))
    await_oldest(int32(work.layout.stages))
    take_items(scan, work, tile, z)


@inline
def thread_start(work: Work, start: Pointer, width: int, pad: int) -> int:
    """The byte of a buffer where the thread's items lie, for a tile at `start` in global memory."""
    return int32(skew(start) + work.group * pitch(start, width, pad) + work.offset * itemsize(start))


@inline
def take_items(scan: Scan, work: Work, tile: int, z: Pointer) -> None:
    """The thread's entries of x in the current tile, and zeros past the end of its row."""
    start = thread_start(work, advance(work.x, tile * work.stride), scan.width, padding(work.layout.pad_in))
    mine = shared(narrow(scan.x, real(scan.x, 0), ampere()), int32(input_buffer(work, tile) + start))
    for i in range(items()):
        z[i] = widen(mine[i])
    fill_past(work, tile, scan.width, z, real(scan.x, 0))


@inline
def fill_past(work: Work, tile: int, width: int, z: Pointer, filler: float) -> None:
    """Overwrite the items that lie past the end of a row of `width`, or past the block's last row.

    The second makes the mask depend on the tile. The assembler would test the bits of a constant mask one by one.
    """
    count = extent(work, tile, width)
    if not long_rows() or count < tile_size():
        left = int32(count - work.offset)
        mask = int32((1 << min(max(left, 0), 32)) - 1)
        mask = mask if long_rows() or work.group < int32(work.rows - rows_before(work, tile)) else int32(0)
        for i in range(items()):
            z[i] = select_by_bit(mask, int32(1 << i), z[i], filler) if i < 32 else z[i] if i < left else filler


@inline
def class_items(work: Work, tile: int, per_class: Pointer, buffers: int) -> Pointer:
    """The thread's entries of the bias or the class weights, and garbage past the last class."""
    start = skew(advance(per_class, work.begin)) + work.offset * itemsize(per_class)
    return shared(real(per_class, 0), int32(class_buffer(work, tile, per_class, buffers) + start))


@inline
def put_items(work: Work, start: int, count: int, z: Pointer, like: Pointer) -> None:
    """Write the thread's share of a row's `count` entries at byte `start` of the scratch, in the type of `like`."""
    mine = shared(narrow(like, real(like, 0), ampere()), int32(work.layout.scratch + start))
    left = int32(count - work.offset)
    cuda.syncwarp(ALL)
    for i in range(items()):
        if long_rows() or i < left:
            mine[i] = narrow(like, z[i], ampere())
    cuda.syncwarp(ALL)


@inline
def write_tile(work: Work, tile: int, z: Pointer, out: Pointer, width: int) -> None:
    to, count, pad = tile_of(work, tile, out, width), extent(work, tile, width), padding(work.layout.pad_out)
    put_items(work, thread_start(work, to, width, pad), count, z, out)
    store(to, int32(work.layout.scratch), int32(rows_in(work, tile) * count), pad)
