"""A case, and the choices that all families draw from."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor

T = TypeVar("T")
Maker = Callable[[], Tensor]

SHORT = {
    torch.float32: "f32",
    torch.float64: "f64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.int64: "i64",
    torch.int32: "i32",
    torch.uint8: "u8",
    torch.bool: "bool",
    torch.float8_e4m3fn: "e4m3",
    torch.float8_e5m2: "e5m2",
}
# Of hidden states, heads, feed-forward layers, patches, classes and vocabularies.
WIDTHS = [64, 80, 128, 197, 384, 576, 768, 777, 1000, 1024, 1536, 2048, 3072, 4096, 11008, 50257]
CHANNELS = [16, 24, 32, 64, 96, 128, 192, 256, 320, 512]
SIDES = [7, 14, 28, 33, 56, 64, 112]


@dataclass
class Input:
    """A tensor that is made only when its case runs."""

    label: str
    make: Maker

    def then(self, label: str, step: Callable[[Tensor], Tensor]) -> "Input":
        return Input(f"{self.label} {label}".strip(), lambda: step(self.make()))


@dataclass
class Case:
    op: str
    call: Callable[..., Tensor]
    inputs: Sequence[Input]
    #: How many of the first inputs can have gradients, or in a drawn case do.
    gradients: int = 0
    #: False where PyTorch rounds each term of a long sum, or the order of ties is free.
    comparable: bool = True
    family: str = ""

    @property
    def name(self) -> str:
        labels = ", ".join(each.label for each in self.inputs if each.label)
        return f"{self.op}{' and backward' if self.gradients else ''}: {labels}"


class Draw:
    """The random choices of one case."""

    def __init__(self, seed: object, device: str) -> None:
        self.random, self.device, self.on_gpu = random.Random(str(seed)), device, device == "cuda"

    def one_of(self, choices: Sequence[T]) -> T:
        return self.random.choice(choices)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def between(self, low: float, high: float) -> int:
        """Each power of two is as likely as the next."""
        return round(math.exp(self.random.uniform(math.log(low), math.log(high))))

    def dtype(self, rare: bool = True) -> torch.dtype:
        """A floating-point dtype. The rare ones are float64, and float16 on the CPU."""
        dtypes = [torch.float32, torch.bfloat16, torch.float16, torch.float64]
        weights = [7, 9, 3, rare] if self.on_gpu else [13, 5, rare, rare]
        return self.random.choices(dtypes, weights)[0]

    def elements(self) -> int:
        return self.between(2**19, 2**27) if self.on_gpu else self.between(2**15, 2**23)

    def products(self) -> int:
        """A number of multiply-adds."""
        return self.between(2**28, 2**37) if self.on_gpu else self.between(2**23, 2**30)

    def count(self, total: int, each: int) -> int:
        """About as many as make up `total`. It is usually a power of two."""
        count = max(total // each, 1)
        return 1 << count.bit_length() - 1 if self.chance(0.7) else count

    def rows(self, share: int = 1) -> list[int]:
        """The sizes of a matrix, or of a batch of sequences."""
        width = self.one_of(WIDTHS)
        count = max(self.count(self.elements() // share, width), 2)
        batch = self.one_of([1, 2, 4, 8, 16])
        return [batch, count // batch, width] if count > batch > 1 else [count, width]

    def images(self, share: int = 1) -> list[int]:
        channels, side = self.one_of(CHANNELS), self.one_of(SIDES)
        batch = self.count(self.elements() // share, channels * side * side)
        return [min(batch, 256), channels, side, side]

    def randn(self, sizes: Sequence[int], dtype: torch.dtype, layout: str = "") -> Input:
        """`layout` is "transposed", "sliced", "channels-last" or nothing."""

        def plain(*sizes: int) -> Tensor:
            return torch.randn(sizes, dtype=dtype, device=self.device)

        makers: dict[str, Maker] = {
            "": lambda: plain(*sizes),
            "transposed": lambda: plain(*sizes[:-2], sizes[-1], sizes[-2]).transpose(-1, -2),
            "sliced": lambda: plain(*sizes[:-1], 2 * sizes[-1]).narrow(-1, sizes[-1], sizes[-1]),
            "channels-last": lambda: plain(sizes[0], *sizes[2:], sizes[1]).movedim(-1, 1),
        }
        return Input(f"{SHORT[dtype]} {'×'.join(map(str, sizes))} {layout}".strip(), makers[layout])

    def layout(self) -> str:
        return self.random.choices(["", "transposed", "sliced"], [6, 1, 1])[0]

    def matrix(self, share: int = 1) -> Input:
        return self.randn(self.rows(share), self.dtype(), self.layout())

    def image_layout(self) -> str:
        return self.one_of(["", "channels-last"])

    def indices(self, sizes: Sequence[int], end: int, skewed: bool | None = None) -> Input:
        """Skewed indices are mostly small, as the ids of words are."""
        power = 8 if (self.chance(0.4) if skewed is None else skewed) else 1

        def make() -> Tensor:
            shares = torch.rand(sizes, dtype=torch.float64, device=self.device)
            return (shares**power * end).long()

        kind = "skewed indices" if power > 1 else "indices"
        return Input(f"{'×'.join(map(str, sizes))} {kind}", make)

    def mask(self, sizes: Sequence[int]) -> Input:
        share = self.one_of([0.1, 0.5])
        label = f"mask {'×'.join(map(str, sizes))}"
        return Input(label, lambda: torch.rand(sizes, device=self.device) < share)


def unnamed(tensor: Input) -> Input:
    """An input whose sizes follow from the others'."""
    return Input("", tensor.make)
