"""Exports small programs that use each part of the .pt2 format, with PyTorch's answers.

    python tests/reference/record_programs.py tests/tests/export/programs

Each case gives NAME.pt2, and NAME.core.pt2 after run_decompositions(). answers.safetensors has the
tensors of a few calls in a row, as NAME/CALL/inputs/I, outputs/I, after/I (the inputs afterwards),
state/KEY and gradients/KEY. Each call is seeded with its number. The gradients
are those of the sum of the outputs' sines.
"""

import io
import re
import sys
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan, while_loop
from torch._higher_order_ops.associative_scan import associative_scan_op
from torch._higher_order_ops.out_dtype import out_dtype
from torch.export import Dim
from torch.export.pt2_archive._package import package_pt2
from torch.utils import _pytree as pytree


@dataclass
class Case:
    """A model, the arguments that it is traced with, and those of the recorded calls."""

    model: nn.Module
    calls: list[tuple[Any, ...]]
    dynamic: Any = None
    keywords: dict[str, Any] = field(default_factory=dict)
    has_gradients: bool = True


class Function(nn.Module):
    """A function of a weight and one input."""

    def __init__(self, function: Callable[[Tensor, Tensor], Any]) -> None:
        super().__init__()
        self.function, self.weight = function, nn.Parameter(torch.randn(3, 3))

    def forward(self, x: Tensor) -> Any:
        return self.function(self.weight, x)


class Language(nn.Module):
    """Tied weights, a frozen one, a transient buffer, a constant, and a mask made of sizes."""

    places: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.head = nn.Embedding(11, 4), nn.Linear(4, 11)
        self.head.weight = self.tokens.weight
        self.head.bias.requires_grad_(False)
        self.register_buffer("places", torch.randn(16, 4), persistent=False)
        self.scale = torch.rand(4)

    def forward(self, ids: Tensor, mask: Tensor) -> dict[str, Tensor]:
        length = ids.size(1)
        x = self.tokens(ids) * self.scale + self.places[:length]
        causal = torch.full((length, length), -torch.inf).triu(1)
        scores = (x @ x.mT + causal).float().softmax(-1).to(x.dtype)
        hidden = scores @ x * mask[..., None]
        return {"logits": self.head(hidden), "hidden": hidden}


class Pair(NamedTuple):
    low: Tensor
    high: Tensor


pytree._register_namedtuple(Pair, serialized_type_name="Pair")


@dataclass
class Turned:
    """It is flattened in another order than it is pickled in."""

    first: Tensor
    second: Tensor


pytree.register_pytree_node(
    Turned,
    lambda turned: ([turned.second, turned.first], ["second", "first"]),
    lambda items, _: Turned(*list(items)[::-1]),
    serialized_type_name="Turned",
    flatten_with_keys_fn=lambda turned: (
        [(pytree.GetAttrKey(key), getattr(turned, key)) for key in ("second", "first")],
        ["second", "first"],
    ),
)


class Classes(nn.Module):
    def forward(self, pair: Pair, turned: Turned) -> Tensor:
        return pair.high - pair.low + turned.first / turned.second


class Nested(nn.Module):
    def forward(
        self, batch: dict[str, Any], times: int, mode: str, *, shift: Tensor, absent: None
    ) -> Any:
        x = batch["x"] * times + shift
        first, second = batch["pair"]
        return {"sum": x + first, "none": absent, "more": [Pair(x, second), x.size(0), 2.5]}


class Sizes(nn.Module):
    """Derived sizes, a guard, an integer input, and arithmetic on sizes."""

    def forward(self, odd: Tensor, even: Tensor, free: Tensor, count: int) -> Any:
        n = free.size(0)
        assert n % 3 == 0
        rows = free.view(n // 3, 3)[: torch.sym_min(count, 2)]
        factor = torch.sym_float(n) ** 0.5 / (n - 1) + torch.sym_max(n, 7) % 4
        return odd[1:] + even, rows * factor, torch.arange(torch.sym_int(n / 2) + count)


class Cache(nn.Module):
    """Changes its buffers and one of its inputs."""

    keys: Tensor
    calls: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(4, 3))
        self.register_buffer("calls", torch.zeros((), dtype=torch.long), persistent=False)

    def forward(self, x: Tensor, total: Tensor) -> Any:
        before = self.keys * 1
        self.keys.index_copy_(0, self.calls[None].clone(), x)
        self.calls.add_(1)
        total[1:].add_(x[0, 1:])
        return before, self.keys + self.calls


class Views(nn.Module):
    """Weights that share a storage, and others of unusual layouts."""

    def __init__(self) -> None:
        super().__init__()
        whole = torch.randn(4, 6)
        self.top, self.columns = nn.Parameter(whole[:2, :3]), nn.Parameter(whole.t()[3:, 1:])
        self.whole = nn.Buffer(whole)
        self.nothing = nn.Parameter(torch.zeros(0, 3))
        self.flags = nn.Buffer(torch.tensor([True, False, True]))
        self.wide = nn.Buffer(torch.tensor(1.5).expand(2, 3))
        self.small = nn.Buffer(torch.randn(3).bfloat16())

    def forward(self, x: Tensor) -> Tensor:
        rows = torch.cat([self.top, self.nothing]) @ self.columns + self.wide + self.small
        return torch.where(self.flags, rows * x, self.whole[2:, :3]).clamp(max=torch.inf)


def scratch(weight: Tensor, x: Tensor) -> Any:
    """Writes to tensors that no input leads to, directly and through views, and returns one."""
    total, grid, counts = torch.zeros(3), torch.ones(2, 3), torch.tensor([1.0, 2.0, 3.0])
    early = grid + 1
    total += x[0]
    grid.view(6)[1:4].mul_(x[1])
    counts.add_(1)
    eye = torch.zeros(3, 3)
    eye[1:, :2] = 2
    return total @ weight, grid * early, counts * x + eye, torch.arange(3), x.nan_to_num(torch.nan)


def disguised(weight: Tensor, x: Tensor) -> Any:
    """Writes to a constant through an op that is not usually a view."""
    grid = torch.ones(3, 3)
    torch.einsum("ij->ji", grid).add_(x)
    return grid * 2


def branch(weight: Tensor, x: Tensor) -> Any:
    return torch.cond(x.sum() > 0, lambda x: x @ weight, lambda x: x.cos() * x.size(0), (x,))


def size_branch(weight: Tensor, x: Tensor) -> Any:
    both = torch.cond(x.size(0) > 3, lambda: (x @ weight, x + 1), lambda: (x * 2, x - 1))
    return both[0] * both[1]


def loop(weight: Tensor, x: Tensor) -> Any:
    def step(i: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return i + 1, (y @ weight).tanh()

    # PyTorch's gradient is right only if the carried tensor requires one from the start.
    count = x.size(0)
    return while_loop(lambda i, y: i < count, step, (torch.tensor(0), x @ weight))


def rows(weight: Tensor, x: Tensor) -> Any:
    def step(carry: Tensor, row: Tensor) -> tuple[Tensor, Tensor]:
        return (carry @ weight + row).tanh(), carry * 2

    mapped = map_rows(lambda row, w: (row @ w).sin(), x, weight)
    return mapped, scan(step, weight.sum(0), x)


def running(weight: Tensor, x: Tensor) -> Any:
    return associative_scan_op(lambda a, b: [a * b], [x], ())


@torch.compiler.nested_compile_region
def layer(x: Tensor, weight: Tensor) -> Tensor:
    return (x @ weight).sin()


def wrappers(weight: Tensor, x: Tensor) -> Any:
    bytes_ = (x * 20).to(torch.int8)
    wide = out_dtype(torch.ops.aten.mm.default, torch.int32, bytes_, bytes_.t())
    into = torch.zeros(2, 2, 3)
    torch.add(x, 1, out=into[1])
    return layer(layer(x, weight), weight), wide, into


def noise(weight: Tensor, x: Tensor) -> Any:
    return nn.functional.dropout(x @ weight, 0.5), torch.rand(3) + 1


class Rectify(torch.autograd.Function):
    """Export inlines it, and so the write to what `tanh` keeps for its own gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(y := x.tanh().clamp_(min=0))
        return y

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        (y,) = ctx.saved_tensors
        return grads[0] * (1 - y * y) * (y > 0)


class Variadic(nn.Module):
    def forward(self, *args: Tensor, last: Tensor) -> Tensor:
        assert args[1].size(0) % 2 == 0 and last.size(0) % 5 == 0
        return args[0].sum() + args[1].sum() + last.sum()


def regions(weight: Tensor, x: Tensor) -> Any:
    with torch.no_grad():
        fixed = x @ weight
    with torch.autocast("cpu", torch.bfloat16):
        low = x @ weight
        with torch.autocast("cpu", enabled=False):
            full = x @ weight
    return fixed * full, low


def selection(weight: Tensor, x: Tensor) -> Any:
    chosen = x[x[:, 0] > 0]
    count = (x > 0).sum().item()
    torch._check(count >= 1)
    return chosen @ weight, torch.ones(count) * x.max().item()


def checked(weight: Tensor, x: Tensor) -> Any:
    torch._assert_async((x < 100).all(), "x is too large")
    return x @ weight


@torch.library.custom_op("demo::scale", mutates_args=())
def scale(x: Tensor, factor: float = 2.0, shift: float = 0.0) -> Tensor:
    return x * factor + shift


@torch.library.custom_op("demo::bump", mutates_args=["x"])
def bump(x: Tensor, by: int) -> None:
    x.add_(by)


scale.register_fake(lambda x, factor=2.0, shift=0.0: torch.empty_like(x))


def custom(weight: Tensor, x: Tensor) -> Any:
    y, ones = scale(x, shift=1.0), torch.ones(3)
    bump(y[1:], 3)
    bump(ones, 1)
    return y @ weight + ones


def effects(weight: Tensor, x: Tensor) -> Any:
    torch.ops.aten._print("a program's own message")
    return x @ weight


def cases() -> Iterator[tuple[str, Case]]:
    def text(batch: int, length: int) -> tuple[Tensor, Tensor]:
        return torch.randint(11, (batch, length)), torch.rand(batch, length)

    def sized(half: int, free: int, count: int) -> tuple[Any, ...]:
        return torch.randn(2 * half + 1), torch.randn(2 * half), torch.randn(free), count

    def points(*counts: int) -> list[tuple[Tensor]]:
        return [(torch.randn(count, 3),) for count in counts]

    both = {0: Dim("batch"), 1: Dim("length", max=15)}
    yield "language", Case(Language(), [text(2, 5), text(3, 7), text(1, 1), text(3, 7)], [both] * 2)

    batch = {"x": torch.randn(2), "pair": (torch.randn(2), torch.randn(3))}
    keywords = {"absent": None, "shift": torch.randn(2)}
    yield "nested", Case(Nested(), [(batch, 3, "fast")], keywords=keywords)

    half = Dim("half", min=3, max=8)
    dynamic = [{0: 2 * half + 1}, {0: 2 * half}, {0: Dim.AUTO}, Dim.DYNAMIC]
    yield "sizes", Case(Sizes(), [sized(4, 12, 3), sized(5, 9, 4)], dynamic)

    yield "cache", Case(Cache(), [(torch.randn(1, 3), torch.randn(3)) for _ in range(3)])
    yield "statistics", Case(nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3)), points(5, 5))
    yield "views", Case(Views(), points(2))
    yield "scratch", Case(Function(scratch), points(3, 3, 3))

    any_rows = [{0: Dim.DYNAMIC}]
    signs = [(torch.rand(4, 3),), (-torch.rand(2, 3),)]
    yield "branch", Case(Function(branch), signs, any_rows)
    yield "size_branch", Case(Function(size_branch), points(4, 2), any_rows)
    yield "loop", Case(Function(loop), points(4, 2), any_rows)
    yield "rows", Case(Function(rows), points(5))
    yield "running", Case(Function(running), points(5), has_gradients=False)
    yield "wrappers", Case(Function(wrappers), points(2, 2), has_gradients=False)
    yield "noise", Case(Function(noise), points(2, 2))
    yield "regions", Case(Function(regions), points(2))
    yield "selection", Case(Function(selection), points(6, 6), has_gradients=False)
    yield "checked", Case(Function(checked), points(2))
    yield "custom", Case(Function(custom), points(2, 2), has_gradients=False)
    yield "function", Case(Function(lambda weight, x: Rectify.apply(x @ weight)), points(4))
    yield "disguised", Case(Function(disguised), points(3, 3, 3))
    yield "effects", Case(Function(effects), points(2))


def tensors(tree: Any) -> list[Tensor]:
    """The leaves that aten-export returns: tensors, and numbers as tensors."""
    leaves = [x for x in pytree.tree_leaves(tree) if x is not None]
    return [
        torch.tensor(x, dtype=torch.double) if type(x) is float else torch.as_tensor(x)
        for x in leaves
    ]


def answers(name: str, case: Case) -> Iterator[tuple[str, Tensor]]:
    for number, call in enumerate(case.calls):
        leaves = pytree.tree_leaves((call, case.keywords))
        inputs = tensors([x for x in leaves if isinstance(x, Tensor) or name == "sizes"])
        yield from ((f"{number}/inputs/{i}", x) for i, x in enumerate(inputs))
        case.model.zero_grad()
        torch.manual_seed(number)
        with torch.set_grad_enabled(case.has_gradients):
            outputs = tensors(case.model(*call, **case.keywords))
        if losses := [y.float().sin().sum() for y in outputs if y.requires_grad]:
            torch.stack(losses).sum().backward()
        yield from ((f"{number}/outputs/{i}", y) for i, y in enumerate(outputs))
        yield from ((f"{number}/after/{i}", x) for i, x in enumerate(inputs))
        yield from ((f"{number}/state/{key}", x) for key, x in case.model.state_dict().items())
        for key, parameter in case.model.named_parameters(remove_duplicate=False):
            if parameter.grad is not None:
                yield f"{number}/gradients/{key}", parameter.grad


def write(path: Path, save: Callable[[io.BytesIO], Any]) -> None:
    """Saves an archive with its members deflated, and with no folders in its stack traces."""
    plain = io.BytesIO()
    save(plain)
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(path, "w") as target:
        for member in source.namelist():
            data = source.read(member)
            if member.endswith(".json"):
                data = re.sub(rb'(File \\")[^"]*/(?=torch/|tests/reference/)', rb"\1", data)
            if not member.endswith((".debug_pkl", "serialization_id")):
                target.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED, 9)


def save(path: Path, program: torch.export.ExportedProgram) -> None:
    write(path, lambda file: torch.export.save(program, file))


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    recorded = {}
    for name, case in cases():
        program = torch.export.export(
            case.model, case.calls[0], case.keywords, dynamic_shapes=case.dynamic
        )
        save(folder / f"{name}.pt2", program)
        save(folder / f"{name}.core.pt2", program.run_decompositions())
        for key, x in answers(name, case):
            recorded[f"{name}/{key}"] = x.detach().clone(memory_format=torch.contiguous_format)
    save_file(recorded, folder / "answers.safetensors")

    first, second, last = torch.ones(3), torch.ones(4), torch.ones(10)
    free = torch.export.ShapesCollection()
    free[second] = free[last] = {0: Dim.AUTO}
    for name, strict in [("variadic", False), ("strict", True)]:
        program = torch.export.export(
            Variadic(), (first, second), {"last": last}, dynamic_shapes=free, strict=strict
        )
        save(folder / f"{name}.pt2", program)

    a, b, c, d = (torch.tensor(value) for value in (1.0, 2.0, 3.0, 4.0))
    save(folder / "classes.pt2", torch.export.export(Classes(), (Pair(a, b), Turned(c, d))))

    x = (torch.ones(1, 3),)
    parts = {f"to_{n}": torch.export.export(nn.Linear(3, n), x) for n in (2, 4)}
    parts["to_4"].example_inputs = None
    write(folder / "several.pt2", lambda file: package_pt2(file, exported_programs=parts))
    write(folder / "script.pt", lambda file: torch.jit.save(torch.jit.trace(nn.ReLU(), x), file))


if __name__ == "__main__":
    main()
