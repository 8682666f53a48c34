"""What must hold of the results that PyTorch leaves partly unspecified."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

UNINITIALISED = "empty empty_like empty_permuted empty_strided new_empty new_empty_strided"


def zeroed(sample: Any, result: Any) -> Any:
    return result.zero_()


def is_tied(values: torch.Tensor, x: torch.Tensor, dim: int) -> torch.Tensor:
    """Whether each value occurs more than once in its line of `x`. The answer is an input."""
    with _disable_current_modes():  # type: ignore[no-untyped-call]
        return (values.unsqueeze(dim + 1) == x.unsqueeze(dim)).sum(dim + 1) > 1


def among_ties(dim_at: int, sample: Any, result: Any) -> Any:
    """For indices along the dimension that is argument `dim_at`, which may come after their values.

    Each index must lead to its value, and be taken once. Where no other element of the line has
    that value, the index and the gradient are also PyTorch's.
    """
    if sample.input.dim() == 0 or sample.input.numel() == 0 or sample.kwargs.get("stable"):
        return result
    x = sample.input.detach()
    dim = sample.args[dim_at] if len(sample.args) > dim_at else sample.kwargs.get("dim", -1)
    dim %= x.dim()
    given = [result] if isinstance(result, torch.Tensor) else list(result)
    *values, indices = [each if each.dim() == x.dim() else each.unsqueeze(dim) for each in given]
    picked = x.gather(dim, indices)
    tied = is_tied(picked, x, dim)
    return (
        picked,
        indices.masked_fill(tied, -1),
        torch.zeros_like(x, dtype=torch.int64).scatter(dim, indices, 1).sum(dim),
        [torch.where(tied, each.detach(), each) for each in values],
        [torch.zeros_like(each) for each in given],  # These show the sizes as they came.
    )


def sorted_values(sample: Any, result: Any) -> Any:
    """Only the elements that equal no other have a known gradient."""
    if result.dim() == 0:
        return result
    return torch.where(is_tied(result, sample.input, 0), result.detach(), result)


INVARIANTS: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(UNINITIALISED.split(), zeroed),
    "argsort": partial(among_ties, 0),
    "kthvalue": partial(among_ties, 1),
    "mode": partial(among_ties, 0),
    "msort": sorted_values,
    "sort": partial(among_ties, 0),
    "topk": partial(among_ties, 1),
}
