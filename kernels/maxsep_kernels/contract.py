"""What launchers and kernels agree on, for the CPU and CUDA alike: the kernels' names and arguments.

Every field is eight bytes. A pointer is an address, and 0 stands for an absent array. A *work item* is one chunk
of one row; most rows are a single chunk, and few long rows are split so that they fill the processor.
"""

from typing import Annotated, Any, NamedTuple, Protocol, TypeAlias

Stored: TypeAlias = Annotated[Any, "stored"]  # points to the input's float type
Reals: TypeAlias = Annotated[Any, "real"]  # points to the compute type
Doubles: TypeAlias = Annotated[Any, "float64"]
Integers: TypeAlias = Annotated[Any, "int64"]

# Numba has no half types for these purposes, so their bits travel as integers, told apart by the sign.
STORED = {"float16": "uint16", "bfloat16": "int16", "float32": "float32", "float64": "float64"}
REAL = {"float16": "float32", "bfloat16": "float32", "float32": "float32", "float64": "float64"}

# A work item's record in a `sums` array. `offsets` fills BEFORE and AFTER with the other chunks' totals, and replaces
# SQUARES by its sum over the row.
TOTAL, SQUARES, BEFORE, AFTER, SUMS = range(5)
# A work item's record in `Loss.parts`: its largest logit, sum(exp(logit - largest)), the label's logit,
# sum(weight * logit) and sum(weight).
PEAK, EXPS, PICKED, WEIGHTED, MASS, PARTS = range(6)
# A row's record in `Loss.state`: the softmax part of the gradient is FACTOR * exp(logit - TOP), and the scan's total,
# from which the gradient walks back, is HIGH + LOW.
TOP, FACTOR, HIGH, LOW, STATE = range(5)


class Scan(NamedTuple):
    """Rows, and how they become logits. With m = k - j and t_j = x_j / sqrt(m (m+1)),

    logit_j = gain * ((m+1) t_j - (t_0 + ... + t_j)) + bias_j,  or  gain * x_j + bias_j  if width == classes.
    """

    x: Stored
    rows: int
    width: int
    classes: int
    chunk: int  # classes a work item
    chunks: int  # work items a row
    sums: Doubles  # (rows, chunks, SUMS), for split rows
    gain: float  # radius * sqrt((k+1)/k)
    normalize: int
    bias: Reals


class Output(NamedTuple):
    values: Stored


class Best(NamedTuple):
    """The `n` best logits of each work item."""

    n: int
    values: Reals
    indices: Integers
    sources: Integers  # (rows, width): the class behind each column, when chunks' winners are merged
    flag: Integers  # set to 1 if a row is not finite


class Loss(NamedTuple):
    """Each row's cross-entropy; without labels, its log-sum-exp."""

    labels: Integers
    weight: Reals
    smoothing: float
    ignore_index: int
    losses: Reals
    shares: Reals  # each row's weight in the mean
    state: Reals  # (rows, STATE), for the gradient
    parts: Doubles  # (rows, chunks, PARTS), for split rows


class Gradient(NamedTuple):
    """The gradient of a Loss. A pass without `x` only fills `sums`, with sum(w) and sum(w * unbiased logit)."""

    upstream: Reals
    sums: Doubles
    x: Stored
    bias: Reals  # (copies, classes) of zeros, whose sum becomes the bias's gradient
    copies: int


class Terms(NamedTuple):
    """Each entry of x becomes exp(min(x - its row's term - its column's term, 0)), in place."""

    rows: Reals
    columns: Reals


KERNELS: dict[str, tuple[Any, ...]] = {
    "totals": (Scan,),
    "offsets": (Scan, Best),
    "project": (Scan, Output),
    "backproject": (Scan, Output),
    "predict": (Scan, Best),
    "topk": (Scan, Best),
    "loss": (Scan, Loss),
    "finish": (Scan, Loss),
    "gradient": (Scan, Loss, Gradient),
    "gaussian": (Scan, Terms),
}
MERGES = ("offsets", "finish")  # these work a row at a time on chunks' records
WITHOUT_SCAN = (*MERGES, "gaussian")  # these are the same for rows of any length, and exist for the compute types alone
# Below this, `gaussian` gives 0. A little lower the result would be subnormal, which slows the product that reads it.
LOWEST_EXPONENT = {"float32": -87.0, "float64": -708.0}
LONGEST_MERGE = 128  # a longer top-k list makes splitting a row cost more than it saves


class Processor(Protocol):
    """Where kernels run: the CPU's threads, or a stream of a GPU."""

    block: int  # elements of a strided input that are packed at a time

    def chunk(self, rows: int, classes: int, rereads: bool) -> int:
        """The classes that a work item should have. `rereads` says whether a split row would be read twice."""

    def longest_list(self, classes: int) -> int:
        """The largest n that the `topk` kernel takes."""

    def copies(self, scan: Scan) -> int:
        """The rows that `Gradient.bias` needs."""

    def run(self, kernel: str, dtype: str, scan: Scan, *rest: tuple[Any, ...]) -> None: ...


def layout(kernel: str) -> str:
    """A kernel's arguments as a format of the struct module."""
    fields = (kind for part in KERNELS[kernel] for kind in part.__annotations__.values())
    return "".join("d" if kind is float else "q" if kind is int else "Q" for kind in fields)


def signature(kernel: str, dtype: str, types: Any) -> tuple[Any, ...]:
    """A kernel's arguments in `types`, the module of Numba types of the compiler at hand."""
    elements = {"stored": STORED[dtype], "real": REAL[dtype], "float64": "float64", "int64": "int64"}

    def field(kind: Any) -> Any:
        if kind in (int, float):
            return types.int64 if kind is int else types.float64
        return types.CPointer(getattr(types, elements[kind.__metadata__[0]]))

    return tuple(types.NamedTuple([field(k) for k in part.__annotations__.values()], part) for part in KERNELS[kernel])
