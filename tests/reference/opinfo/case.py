"""One sample of one entry, and how it is written down.

A case has its `entry`, its `dtype`, the `inputs` and the `calls`. An input is as `ops/case.py` has
it, and `storage_of` names an earlier input whose storage it shares. An argument names a tensor as
`{"input": n}` or `{"result": n}`, where the results of all calls are counted in one flat list.

`error` says that the last call is refused. Otherwise `out` has the sample's results, the numbers
that calls returned, and the inputs that changed. `grads` has the gradient of each input that is not
`constant`, pulled back from the `differentiated` results as `ops/gradients.py` describes, and
`second` has the gradients of those. Each expected tensor carries its own `tolerance`.

A line with `unrecorded` stands for samples that cannot be written down, and says why.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from ops.case import Json, describe, raw, sampled
from ops.gradients import pull_back

from .program import Program, Slot, Unrecordable, whole_storage
from .tolerance import Tolerances

Tensors = Sequence[torch.Tensor | None]


@dataclass(frozen=True)
class Settings:
    seed: int
    dtypes: list[torch.dtype]
    max_values: int
    second_order: bool
    bytes_per_entry: int | None


def encode(value: Any) -> Any:
    if isinstance(value, Slot):
        return {value.kind: value.number}
    if isinstance(value, torch.dtype | torch.memory_format | torch.layout | torch.device):
        return {type(value).__name__: str(value).removeprefix("torch.")}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, complex):
        return {"complex": encode([value.real, value.imag])}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, bool | int | float | str | None):
        return value
    raise Unrecordable(f"it has an argument of type {type(value).__name__}")


def describe_program(program: Program) -> Json:
    inputs: list[Json] = []
    storages = [id(each.storage) for each in program.inputs]
    for each in program.inputs:
        like, first = each.like, storages.index(id(each.storage))
        layout = {"sizes": like.shape, "strides": like.stride(), "offset": like.storage_offset()}
        is_first = first == len(inputs)
        data = {"data": raw(each.data).hex()} if is_first else {"data": "", "storage_of": first}
        flags = {} if like.requires_grad else {"constant": True}
        inputs.append({"dtype": encode(like.dtype)["dtype"], **layout, **data, **flags})
    calls = []
    for call in program.calls:
        keywords = {name: encode(value) for name, value in call.kwargs.items()}
        optional = {"kwargs": keywords or None, "seed": call.seed}
        given = {name: value for name, value in optional.items() if value is not None}
        name = str(call.op).removeprefix("aten.")
        calls.append({"op": name, "args": encode(call.args), **given})
    return {"inputs": inputs, "calls": calls}


@dataclass(frozen=True)
class Answers:
    """Writes down what PyTorch gives for one program."""

    program: Program
    tolerances: Tolerances
    settings: Settings

    def results(self, slots: list[Slot]) -> Json:
        values = self.program.run()
        numbers = enumerate(values["result"])
        slots = slots + [Slot("result", n) for n, x in numbers if isinstance(x, int | float)]
        for number, (given, now) in enumerate(
            zip(self.program.inputs, values["input"], strict=True)
        ):
            if raw(whole_storage(now)) != raw(given.storage):
                slots.append(Slot("input", number))
        precise = self.widely(lambda: pick(self.program.run(wide=True), slots), len(slots))
        out = []
        for slot, tensor, wide in zip(slots, pick(values, slots), precise, strict=True):
            # We have no views that conjugate or negate.
            bases = [] if tensor.is_conj() or tensor.is_neg() else values["input"]
            base = next((x for x in bases if x.untyped_storage() is tensor.untyped_storage()), None)
            out.append({"value": encode(slot), **self.expect(tensor, wide, base, gradient=False)})
        return {"out": out}

    def gradients(self, slots: list[Slot], twice: bool) -> Json:
        """Nothing, if PyTorch has no derivative for this sample."""
        try:
            results = pick(self.program.run(history=True), slots)
            slots = [slot for slot, x in zip(slots, results, strict=True) if x.requires_grad]
            if not slots:
                return {}
            found = {"differentiated": encode(slots), "grads": self.order(slots, 1)}
        except RuntimeError:
            return {}
        try:
            return found | ({"second": self.order(slots, 2)} if twice else {})
        except RuntimeError:
            return found

    def order(self, slots: list[Slot], order: int) -> list[Json | None]:
        def find(wide: bool) -> Tensors:
            values = self.program.run(wide, history=True)
            leaves = [x for x in values["input"] if x.requires_grad]
            found: Tensors = pick(values, slots)
            for step in range(1, order + 1):
                found = pull_back(found, leaves, step < order)
            return found

        grads = find(wide=False)
        pairs = zip(grads, self.widely(lambda: find(wide=True), len(grads)), strict=True)
        return [None if x is None else self.expect(x, wide, None, True) for x, wide in pairs]

    def widely(self, find: Any, count: int) -> Tensors:
        """The same answers in float64, where the program has them. It would draw other numbers."""
        try:
            return [None] * count if self.program.draws else list(find())
        except (RuntimeError, IndexError, AssertionError):
            return [None] * count

    def expect(
        self, tensor: torch.Tensor, wide: torch.Tensor | None, base: Any, gradient: bool
    ) -> Json:
        tensor = tensor.detach()
        found = describe(tensor, base, self.settings.max_values)
        if not (tensor.is_floating_point() or tensor.is_complex()):
            return found
        wide = wide.detach() if wide is not None and wide.shape == tensor.shape else tensor
        precise = sampled(wide.to(tensor.dtype), found.get("step", 1))
        found |= {"precise": precise} if precise != found["data"] else {}
        return found | {"tolerance": self.tolerances.of(tensor, wide, gradient)}


def pick(values: dict[str, list[Any]], slots: list[Slot]) -> list[torch.Tensor]:
    picked = [values[slot.kind][slot.number] for slot in slots]
    dtypes = [torch.float64 if isinstance(value, float) else None for value in picked]
    return [torch.as_tensor(x, dtype=dtype) for x, dtype in zip(picked, dtypes, strict=True)]
