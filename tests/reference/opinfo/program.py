"""The ATen calls that a Python function makes, and how to make them again.

A trace runs in inference mode. There the dispatcher shows each op as it was called, before PyTorch
decomposes it, which is also the level that `torch.export` works at.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from ops.sampler import picked
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

# A storage of more than `LONG` elements is refilled from its first `POOL`, and only those are kept.
LONG, POOL = 1 << 16, 1 << 12
WIDE = {
    **dict.fromkeys([torch.float16, torch.bfloat16, torch.float32], torch.float64),
    **dict.fromkeys([torch.complex32, torch.complex64], torch.complex128),
}


class Unrecordable(Exception):
    """The sample needs something that a recording cannot hold."""


@dataclass(frozen=True)
class Slot:
    """Names a value: an `input` of the program, or a `result` of its calls. Both count from 0."""

    kind: str
    number: int


@dataclass
class Input:
    like: torch.Tensor
    """Gives the layout, and whether a gradient is wanted."""
    storage: torch.Tensor
    """A copy of the whole storage. Inputs that overlap have the same object."""
    data: torch.Tensor
    """The part of it that is recorded."""


@dataclass
class Call:
    op: Any
    args: Any
    kwargs: Any
    seed: int | None = None
    """What the generator was seeded with, if the call drew from it."""


@dataclass
class Program:
    inputs: list[Input] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)

    @property
    def draws(self) -> bool:
        return any(call.seed is not None for call in self.calls)

    def run(self, wide: bool = False, history: bool = False) -> dict[str, list[Any]]:
        """Gives the values of each kind. `wide` has float64 in the place of every other float."""
        copies: dict[int, torch.Tensor] = {}
        values: dict[str, list[Any]] = {"input": [], "result": []}

        def resolve(arg: Any) -> Any:
            if isinstance(arg, Slot):
                return values[arg.kind][arg.number]
            return WIDE.get(arg, arg) if wide and isinstance(arg, torch.dtype) else arg

        for like, storage in ((each.like, each.storage) for each in self.inputs):
            copy = copies.setdefault(id(storage), storage.to(resolve(storage.dtype), copy=True))
            tensor = copy.as_strided(like.shape, like.stride(), like.storage_offset()).detach()
            values["input"].append(tensor.requires_grad_(history and like.requires_grad))
        torch.set_default_dtype(resolve(torch.float32))
        try:
            for call in self.calls:
                if call.seed is not None:
                    torch.default_generator.manual_seed(call.seed)
                args, kwargs = tree_map(resolve, (call.args, call.kwargs))
                values["result"] += tree_leaves(call.op(*args, **kwargs))
        finally:
            torch.set_default_dtype(torch.float32)
        return values


class Trace(TorchDispatchMode):
    """Collects a `Program`. Whatever tensor no call has made is one of its inputs."""

    def __init__(self, seed: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.program = Program()
        self.refused = False
        """Whether the last call raised."""
        self.seed, self.results = seed, 0
        # Both keep their tensors alive, so that no address is used twice.
        self.slots: dict[int, tuple[torch.Tensor, Slot]] = {}
        self.storages: dict[tuple[int, torch.dtype], tuple[torch.Tensor, torch.Tensor]] = {}

    def of(self, function: Callable[[], Any]) -> Any:
        with torch.inference_mode(), self:
            return function()

    def slot(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        if id(value) not in self.slots:
            check_dense(value)
            self.slots[id(value)] = value, Slot("input", len(self.program.inputs))
            with torch.inference_mode(False):
                like = value.detach().resolve_conj().resolve_neg()
                storage = whole_storage(like)
                key = storage.data_ptr(), storage.dtype
                copies = self.storages[key] = self.storages.get(key) or snapshot(storage)
                # An op may resize its input, so the layout is kept apart.
                like = storage.as_strided(like.shape, like.stride(), like.storage_offset())
                self.program.inputs.append(Input(like.requires_grad_(value.requires_grad), *copies))
        return self.slots[id(value)][1]

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = Call(op, *tree_map(self.slot, (args, kwargs or {})))
        self.program.calls.append(call)
        before = None
        if torch.Tag.nondeterministic_seeded in op.tags:
            seed = self.seed + len(self.program.calls)
            before = torch.default_generator.manual_seed(seed).get_state()
        self.refused = True
        result = op(*args, **(kwargs or {}))
        self.refused = False
        if before is not None and not torch.equal(before, torch.default_generator.get_state()):
            call.seed = seed
        for leaf in tree_leaves(result):
            if isinstance(leaf, torch.Tensor):
                check_dense(leaf)
                self.slots[id(leaf)] = leaf, Slot("result", self.results)
            self.results += 1
        return result


def snapshot(storage: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Copies of the whole storage, and of the part of it to record."""
    pool = storage[: POOL if len(storage) > LONG else None].clone()
    if len(pool) < len(storage):
        with torch.inference_mode():
            storage.copy_(picked(pool, len(storage)))
    return storage.clone(), pool


def whole_storage(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage())


def check_dense(tensor: torch.Tensor) -> None:
    if tensor.layout != torch.strided or tensor.device.type != "cpu":
        raise Unrecordable("it has a sparse tensor, or one on another device")
