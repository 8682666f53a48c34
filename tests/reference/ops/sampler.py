"""Random shapes, layouts, dtypes and values, with a share of mistakes for PyTorch to refuse."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

T = TypeVar("T")
Number = bool | int | float
Values = Callable[[torch.dtype], Number]

INTS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
COMPUTE = [torch.bool, *INTS, *FLOATS]
STORED = [
    *[torch.uint16, torch.uint32, torch.uint64, torch.complex64, torch.complex128],
    *[torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz],
]
NON_FINITE = [math.nan, math.inf, -math.inf]
# Around the widths of vectors, warps and blocks, and past the point where work is split.
LONG = [8, 15, 16, 17, 31, 32, 33, 64, 65, 100, 128, 255, 256, 257, 512, 768, 1000, 1024, 1025]
VERY_LONG = [2048, 4096, 4099, 10_000, 33_000, 70_001]


@dataclass
class Input:
    """A tensor. If its storage is longer than `data`, each element is picked from it by a hash."""

    dtype: torch.dtype
    sizes: list[int]
    strides: list[int]
    offset: int
    data: torch.Tensor
    host: bool = False
    """Whether it stays on the CPU when the other arguments are on a GPU."""
    constant: bool = False
    """Whether the op takes no gradient for it."""

    def storage_len(self) -> int:
        last = sum((size - 1) * step for size, step in zip(self.sizes, self.strides, strict=True))
        return self.offset + (0 if 0 in self.sizes else last + 1)

    def build(self, dtype: torch.dtype) -> torch.Tensor:
        storage = self.data.to(dtype, copy=True)
        if self.storage_len() > len(storage):
            storage = picked(storage, self.storage_len())
        return storage.as_strided(self.sizes, self.strides, self.offset)


def picked(pool: torch.Tensor, count: int) -> torch.Tensor:
    """A long storage, whose elements a hash of their position picks from a short one."""
    mixed = torch.arange(count) * 2_654_435_761 % 2**31
    rows = pool.view(torch.uint8).view(len(pool), -1)
    return rows[(mixed * mixed >> 24) % len(pool)].view(-1).view(pool.dtype)


class Call:
    """Arguments. A keyword that is `None` is left out."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.args = list(args)
        self.kwargs = {name: value for name, value in kwargs.items() if value is not None}
        self.cpu_only = False


class Sampler:
    """The source of one case's arguments."""

    def __init__(self, seed: str, max_values: int, op: str, tame: bool = False) -> None:
        """A `tame` one leaves out infinities, NaN and numbers at the limits of their dtype."""
        self.tame = tame
        self.random = random.Random(seed)
        self.max_values = max_values
        self.in_place = op.endswith("_")

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def slip(self) -> bool:
        """Whether to get an argument wrong."""
        return self.chance(0.03)

    def pick(self, choices: Sequence[T]) -> T:
        return self.random.choice(choices)

    def between(self, low: int, high: int) -> int:
        return self.random.randint(low, max(low, high))

    def maybe(self, value: T, probability: float = 0.5) -> T | None:
        return value if self.chance(probability) else None

    def flag(self) -> bool | None:
        return self.pick([None, False, True, True])

    def dtype(self, usual: Sequence[torch.dtype] = COMPUTE) -> torch.dtype:
        return self.pick(COMPUTE if self.chance(0.12) else usual)

    def same(self, dtype: torch.dtype) -> torch.dtype:
        """The dtype that an op requires."""
        return self.pick(COMPUTE) if self.slip() else dtype

    def size(self) -> int:
        return 0 if self.chance(0.025) else self.pick([1, 2, 2, 3, 3, 4, 5])

    def shape(self, low: int = 0, high: int = 4, long: float = 0.25) -> list[int]:
        """Sizes of a rank between `low` and `high`. With probability `long`, some are large."""
        rank = self.pick([r for r in [0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5] if low <= r <= high])
        sizes = [self.size() for _ in range(rank)]
        if sizes and self.chance(long):
            for choices in self.pick([[LONG], [LONG], [LONG], [LONG, LONG], [VERY_LONG]]):
                sizes[self.pick([-1, self.random.randrange(rank)])] = self.pick(choices)
        while math.prod(sizes) > 150_000:
            dim = self.pick([dim for dim, size in enumerate(sizes) if size > 1])
            sizes[dim] //= 2
        return sizes

    def near(self, sizes: list[int]) -> list[int]:
        """The sizes that an op requires."""
        if not self.slip():
            return list(sizes)
        return [*sizes[:-1], sizes[-1] + 1] if sizes and self.chance(0.7) else [2, *sizes]

    def broadcastable(self, sizes: list[int]) -> list[int]:
        """Sizes that broadcast to `sizes`."""
        if self.chance(0.5):
            return self.near(sizes)
        kept = sizes[self.pick([0, self.between(0, len(sizes))]) :]
        return self.near([1 if self.chance(0.3) else size for size in kept])

    def dim(self, rank: int) -> int:
        rank = max(rank, 1)
        return self.pick([rank, -rank - 1]) if self.slip() else self.between(-rank, rank - 1)

    def dims(self, rank: int) -> list[int]:
        """Distinct dimensions, at least one."""
        rank = max(rank, 1)
        dims = self.random.sample(range(rank), self.pick([1, self.between(1, rank)]))
        dims += [self.pick([dims[0], rank])] if self.slip() else []
        return [dim - rank if dim < rank and self.chance(0.4) else dim for dim in dims]

    def position(self, size: int) -> int:
        """An index that may count from the end."""
        return self.pick([size, -size - 1]) if self.slip() else self.between(-size, size - 1)

    def scalar(self, dtype: torch.dtype | None = None) -> Number:
        """A number of any kind, or most often of the kind of `dtype`."""
        dtype = self.same(dtype) if dtype else self.pick([torch.bool, *INTS[2:], *FLOATS])
        if dtype == torch.bool:
            return self.chance(0.5)
        if not dtype.is_floating_point or self.chance(0.2):
            return self.pick([0, 1, 2, 3, 5, 7, -1, -2, -3, 100, 300, 70_000])
        if self.chance(0.1) and not self.tame:
            return self.pick(NON_FINITE)
        return self.pick([0.0, 1.0, 0.5, -0.5, 2.0, 3.0, -1.5, 0.1, round(self.normal(3), 3)])

    def normal(self, scale: float = 1) -> float:
        return self.random.gauss(0, scale)

    def ordinary(self, dtype: torch.dtype) -> Number:
        if dtype == torch.bool:
            return self.chance(0.5)
        if dtype.is_floating_point or dtype.is_complex:
            return self.normal(2)
        return self.between(-9 if dtype.is_signed else 0, 9)

    def coarse(self, dtype: torch.dtype) -> Number:
        """Eighths, whose sums are exact in any order."""
        return round(self.normal(8)) / 8 if dtype.is_floating_point else self.ordinary(dtype)

    def extreme(self, dtype: torch.dtype) -> Number:
        """Ordinary values among the awkward ones."""
        if dtype == torch.bool or self.chance(0.5) or self.tame:
            return self.ordinary(dtype)
        if dtype.is_floating_point or dtype.is_complex:
            info = torch.finfo(dtype)
            limits = [info.max, info.min, info.tiny, info.tiny / 4, info.eps, *NON_FINITE]
            return self.pick([*limits, 0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.5, 30.0, -30.0, 100.0])
        low, high = torch.iinfo(dtype).min, min(torch.iinfo(dtype).max, 2**63 - 1)
        return self.pick([low, high, 0, 1, max(low, -1), self.between(low, high)])

    def sprinkled(self, values: Values) -> Values:
        """`values`, for one tensor in eight with NaN or infinities among them."""
        odd = self.random.sample(NON_FINITE, self.between(1, 3))
        rate = 0.1 if self.chance(0.125) and not self.tame else 0
        return lambda t: self.pick(odd) if t.is_floating_point and self.chance(rate) else values(t)

    def summable(self, sizes: list[int]) -> Values:
        """Values whose sum depends little on the order of the additions."""
        return self.sprinkled(self.ordinary if math.prod(sizes) <= 32 else self.coarse)

    def layout(self, sizes: list[int], expand: bool) -> tuple[list[int], int]:
        """Strides and an offset: packed, permuted, channels-last, with gaps, or expanded."""
        order = list(reversed(range(len(sizes))))
        style = self.pick(["packed"] * 5 + ["permuted", "permuted", "gaps", "any", "channels"])
        if style in ("permuted", "any"):
            self.random.shuffle(order)
        if style == "channels" and len(sizes) >= 3:
            order = [1, *order[:-2], 0]
        strides, step = [0] * len(sizes), 1
        for dim in order:
            if style == "any" and expand and self.chance(0.4):
                continue
            if style in ("gaps", "any") and self.chance(0.5):
                step = self.pick([2 * step, step + 1])
            strides[dim] = step
            step *= max(sizes[dim], 1)
        return strides, self.pick([0, 0, 0, 0, 1, 3, 4])

    def tensor(
        self,
        sizes: list[int],
        dtype: torch.dtype,
        values: Values | None = None,
        expand: bool = True,
    ) -> Input:
        values = values or self.pick([self.ordinary, self.coarse, self.extreme])
        made = Input(dtype, list(sizes), *self.layout(sizes, expand), torch.empty(0))
        data = [values(dtype) for _ in range(min(made.storage_len(), self.max_values))]
        if dtype.is_complex:
            made.data = torch.tensor([complex(re, values(dtype)) for re in data], dtype=dtype)
        else:
            wide = torch.float64 if dtype.is_floating_point else torch.int64
            made.data = torch.tensor(data, dtype=wide).to(dtype)
        return made

    def holding(self, values: torch.Tensor) -> Input:
        """These very values, in some layout."""
        sizes = list(values.shape)
        made = Input(values.dtype, sizes, *self.layout(sizes, expand=False), torch.empty(0))
        made.data = values.new_zeros(made.storage_len())
        made.data.as_strided(sizes, made.strides, made.offset).copy_(values)
        return made

    def any_tensor(self, low: int = 0, high: int = 4, stored: float = 0) -> Input:
        """A first argument. With probability `stored`, it has a dtype that is only stored."""
        dtype = self.pick(STORED if self.chance(stored) else COMPUTE)
        return self.tensor(self.shape(low, high), dtype, expand=not self.in_place)


def size_of(tensor: Input, dim: int) -> int:
    """The size of a dimension, or 1 if there is no such dimension."""
    return tensor.sizes[dim] if -len(tensor.sizes) <= dim < len(tensor.sizes) else 1


def resized(sizes: list[int], dim: int, size: int) -> list[int]:
    """`sizes` with another size for `dim`, if there is such a dimension."""
    return [size if d in (dim, dim + len(sizes)) else old for d, old in enumerate(sizes)]
