"""One call of one op, and how it is written down.

A case has `op`, `args`, `kwargs`, and PyTorch's answer: `error`, `text`, or the tensors in `out`.
The answer of an in-place op is the whole storage of its first argument. `cpu_only` marks an
answer that PyTorch gives only on the CPU.

An input has its `dtype`, `sizes`, `strides` and `offset`, and `data` in hex: see `Input`. A result
has the same, but `offset` only if it shares the storage of the first argument. Its `data` is every
`step`-th element in row-major order, ending with the last; `sha256` then covers all elements.
`precise` is the same result from float64 inputs, for the ops whose entries ask for it.
"""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

from .sampler import Call, Input, Sampler

Json = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    """An op, with the way to make up its arguments."""

    name: str
    sample: Callable[[Sampler], Call]
    run: Callable[..., Any] | None = None
    """By default the method, function or functional of that name."""
    in_place: bool = False
    """Whether to record `name_` too."""
    rounds: bool = False
    """Whether PyTorch's answer depends on where it happens to round, so `precise` is recorded."""
    weight: float = 1

    def forms(self) -> list["Entry"]:
        twin = replace(self, name=self.name + "_", weight=self.weight / 2)
        return [self, twin] if self.in_place else [self]

    def function(self) -> Callable[..., Any]:
        homes = [torch.Tensor, torch.nn.functional, torch, torch.ops.aten]
        return self.run or next(getattr(h, self.name) for h in homes if hasattr(h, self.name))


def record(entry: Entry, call: Call, max_values: int) -> Json:
    case: Json = {"op": entry.name, "args": encode(call.args)}
    if call.kwargs:
        case["kwargs"] = {name: encode(value) for name, value in call.kwargs.items()}
    if call.cpu_only:
        case["cpu_only"] = True
    try:
        first, result = evaluate(entry, call, wide=False)
    except (RuntimeError, IndexError, ValueError, OverflowError) as error:
        case["error"] = str(error).partition("\n")[0][:100]
        # On a GPU, PyTorch does not look for an integer divisor of zero.
        return case | ({"cpu_only": True} if "ZeroDivisionError" in str(error) else {})
    if isinstance(result, str):
        return case | {"text": result, "cpu_only": True}

    case["out"] = [describe(tensor, first, max_values) for tensor in result]
    if entry.rounds and result[0].is_floating_point() and result[0].dtype != torch.float64:
        precise = widely(entry, call)
        if precise is not None:
            data = sampled(precise.to(result[0].dtype), case["out"][0].get("step", 1))
            case["out"][0] |= {"precise": data} if data != case["out"][0]["data"] else {}
    return case


def evaluate(entry: Entry, call: Call, wide: bool) -> tuple[Any, str | list[torch.Tensor]]:
    """Returns the first argument and the answer."""
    args = build(call.args, wide)
    if wide and "dtype" in call.kwargs and isinstance(args[0], torch.Tensor):
        # Converting the input is part of the op, and no accident of rounding.
        args[0] = args[0].to(call.kwargs["dtype"]).double()
    result = entry.function()(*args, **{k: build(v, wide) for k, v in call.kwargs.items()})
    if entry.name.endswith("_"):
        result = args[0].as_strided([call.args[0].storage_len()], [1], 0)
    if isinstance(result, bool):
        result = torch.tensor(result)
    if isinstance(result, torch.Tensor):
        result = [result]
    return args[0], result if isinstance(result, str) else list(result)


def widely(entry: Entry, call: Call) -> torch.Tensor | None:
    """The first result with float64 for every floating-point dtype, if the op takes that."""
    try:
        result = evaluate(entry, call, wide=True)[1][0]
    except RuntimeError:
        return None
    return result if isinstance(result, torch.Tensor) else None


def build(value: Any, wide: bool) -> Any:
    if isinstance(value, Input):
        return value.build(build(value.dtype, wide))
    if isinstance(value, torch.dtype) and wide and value.is_floating_point:
        return torch.float64
    if isinstance(value, list):
        return [build(item, wide) for item in value]
    return value


def encode(value: Any) -> Any:
    if isinstance(value, Input):
        layout = {"sizes": value.sizes, "strides": value.strides, "offset": value.offset}
        flags = {name: True for name in ["host", "constant"] if getattr(value, name)}
        return {"dtype": encode(value.dtype), **layout, "data": raw(value.data).hex(), **flags}
    if isinstance(value, torch.dtype | torch.memory_format):
        return str(value).removeprefix("torch.")
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, slice):
        return {"slice": [value.start, value.stop, value.step]}
    if isinstance(value, list):
        return [encode(item) for item in value]
    return "..." if value is Ellipsis else value


def describe(tensor: torch.Tensor, first: Any, max_values: int) -> Json:
    out = {"dtype": encode(tensor.dtype), "sizes": tensor.shape, "strides": tensor.stride()}
    if isinstance(first, torch.Tensor) and tensor.untyped_storage() is first.untyped_storage():
        out["offset"] = tensor.storage_offset()
    # An odd step does not keep to the same lanes of a vector.
    step = math.ceil(tensor.numel() / max_values) | 1 if tensor.numel() > max_values else 1
    if step > 1:
        out |= {"step": step, "sha256": hashlib.sha256(raw(tensor)).hexdigest()[:16]}
    return out | {"data": sampled(tensor, step)}


def sampled(tensor: torch.Tensor, step: int) -> str:
    return raw(tensor.reshape(-1)[(tensor.numel() - 1) % step :: step]).hex()


def raw(tensor: torch.Tensor) -> bytes:
    packed = torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.reshape(-1))
    return packed.view(torch.uint8).numpy().tobytes() if tensor.numel() else b""
