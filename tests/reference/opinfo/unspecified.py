"""What must hold of the results that PyTorch leaves partly unspecified."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

UNINITIALISED = "empty empty_like empty_permuted empty_strided new_empty new_empty_strided"


def zeroed(sample: Any, result: Any) -> Any:
    return result.zero_()


def among_ties(dim_at: int, sample: Any, result: Any) -> Any:
    """For values with their indices along the dimension that is argument `dim_at`, or else the last.

    Each index must lead to its value, and be taken once. Where no other element of the line has that
    value, the index and the gradient are also PyTorch's.
    """
    x, (values, indices) = sample.input.detach(), result
    if x.dim() == 0:
        return result
    dim = sample.args[dim_at] if len(sample.args) > dim_at else sample.kwargs.get("dim", -1)
    dim %= x.dim()
    if values.dim() < x.dim():
        values, indices = values.unsqueeze(dim), indices.unsqueeze(dim)

    def occurrences(wanted: torch.Tensor, line: torch.Tensor) -> torch.Tensor:
        return (wanted.unsqueeze(dim + 1) == line.unsqueeze(dim)).sum(dim + 1)

    tied = occurrences(values, x) != 1
    return (
        torch.where(tied, values.detach(), values),
        indices.masked_fill(tied, -1),
        x.gather(dim, indices),
        occurrences(indices, indices),
        *(torch.zeros_like(each) for each in result),  # These have the sizes as they came.
    )


INVARIANTS: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(UNINITIALISED.split(), zeroed),
    "kthvalue": partial(among_ties, 1),
    "mode": partial(among_ties, 0),
    "topk": partial(among_ties, 1),
}
