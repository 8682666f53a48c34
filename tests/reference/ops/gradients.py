"""Adding PyTorch's gradients to a case.

Every floating-point input requires a gradient. An in-place op works on a view of a copy of its
first argument's storage, and that copy is its result. Each result that has history gets the
gradient `seed`. `grads` then has, for each floating-point input in order, its gradient or null,
and `second` has the gradients of the sum of those times `seed`.
"""

from collections.abc import Sequence
from typing import Any

import torch

from .case import Entry, Json, build, describe, record, sampled
from .sampler import Call, Input, Sampler

Gradients = list[torch.Tensor | None]


def seed(like: torch.Tensor) -> torch.Tensor:
    """Eighths from -5/8 to 5/8, by the row-major position. An imaginary part follows from them."""
    eighths = ((torch.arange(like.numel()) * 7 + 2) % 11 - 5).div(8).view(like.shape)
    return (eighths + (0.25 - eighths / 2) * 1j if like.is_complex() else eighths).to(like.dtype)


def pull_back(
    results: Sequence[torch.Tensor | None], leaves: list[torch.Tensor], records: bool
) -> Gradients:
    outputs = [result for result in results if result is not None and result.requires_grad]
    if not outputs:
        return [None for _ in leaves]
    seeds = [seed(output) for output in outputs]
    found = torch.autograd.grad(outputs, leaves, seeds, create_graph=records, allow_unused=True)
    return list(found)


def forward(entry: Entry, call: Call, wide: bool) -> tuple[Gradients, list[torch.Tensor]]:
    """Returns the results and the inputs that require a gradient."""
    leaves = []

    def track(value: Any) -> Any:
        if isinstance(value, list):
            return [track(item) for item in value]
        made = build(value, wide)
        if isinstance(value, Input) and made.is_floating_point():
            made = made.detach().requires_grad_(not value.constant)
            leaves.extend([] if value.constant else [made])
        return made

    args, storage = track(call.args), None
    kwargs = {name: track(value) for name, value in call.kwargs.items()}
    if entry.name.endswith("_"):
        first = call.args[0]
        storage = args[0].new_zeros(first.storage_len())
        args[0] = storage.as_strided(first.sizes, first.strides, first.offset).copy_(args[0])
    result = entry.function()(*args, **kwargs)
    if storage is not None or isinstance(result, torch.Tensor):
        result = [result if storage is None else storage]
    return ([] if isinstance(result, bool | str) else list(result)), leaves


def record_gradients(entry: Entry, sampler: Sampler) -> Json | None:
    """A case with its gradients, unless PyTorch has none for it."""
    # These leave a float's history as it was, so PyTorch's gradient is that of the old values.
    if entry.name.startswith("logical_"):
        return None
    call = entry.sample(sampler)
    # With no elements in a group, PyTorch's gradient of the weight is 0 / 0, where ours is 0.
    if entry.name == "group_norm" and 0 in call.args[0].sizes[2:]:
        return None
    # PyTorch negates, scales or squares an operand in its own dtype, where a small integer wraps.
    operands = [arg for arg in call.args if isinstance(arg, Input)]
    if entry.name.startswith(("atan2", "addcmul")) and any(x.dtype.itemsize == 1 for x in operands):
        return None
    case = record(entry, call, sampler.max_values)
    try:
        results, leaves = forward(entry, call, wide=False)
        grads = pull_back(results, leaves, records=False)
        precise = pull_back(*forward(entry, call, wide=True), records=False)
    except (RuntimeError, IndexError, ValueError, OverflowError):
        return None
    is_complex = any(result is not None and result.is_complex() for result in results)
    if "error" in case or is_complex or all(grad is None for grad in grads):
        return None

    def described(grad: torch.Tensor | None, wide: torch.Tensor | None) -> Json | None:
        if grad is None or wide is None:
            return None
        out = describe(grad.detach(), None, sampler.max_values)
        data = sampled(wide.detach().to(grad.dtype), out.get("step", 1))
        return out | ({"precise": data} if data != out["data"] else {})

    del case["out"]
    case["grads"] = list(map(described, grads, precise))
    if all(leaf.dtype == torch.float64 for leaf in leaves):
        try:
            results, leaves = forward(entry, call, wide=False)
            second = pull_back(pull_back(results, leaves, records=True), leaves, records=False)
        except RuntimeError:
            return case
        case["second"] = list(map(described, second, second))
    return case
