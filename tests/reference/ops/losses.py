"""Loss functions."""

import math
from functools import partial
from typing import Any

import torch

from .case import Entry
from .sampler import FLOATS, Call, Input, Sampler


def reduction(s: Sampler) -> str | None:
    return s.pick([None, "none", "sum", "mean"])


def weights(s: Sampler, sizes: list[int], dtype: torch.dtype) -> Input | None:
    weight = s.tensor(sizes, dtype, lambda _: s.pick([0.25, 0.5, 1.0, 2.0]))
    weight.constant = True
    return s.maybe(weight, 0.4)


def classes(s: Sampler, normalizes: bool) -> Call:
    sizes, dtype = [max(size, 1) for size in s.shape(1, 4)], s.pick(FLOATS)
    dim = min(len(sizes) - 1, 1)
    count, ignored = sizes[dim], s.pick([None, None, 0, -1])
    x = s.tensor(sizes, dtype, lambda _: s.normal(2))
    options: dict[str, Any] = {"weight": weights(s, [count], dtype), "reduction": reduction(s)}
    if normalizes:
        options["label_smoothing"] = s.maybe(s.pick([0.125, 0.5, 1.0]), 0.4)
    if normalizes and s.chance(0.2):
        return Call(x, s.tensor(sizes, dtype, lambda _: s.random.random() / count), **options)
    odd = count if s.slip() else -100 if ignored is None else ignored
    labels = s.tensor(
        sizes[:dim] + sizes[dim + 1 :],
        torch.int64,
        lambda _: odd if s.chance(0.1) else s.between(0, count - 1),
    )
    return Call(x, labels, ignore_index=ignored, **options)


def pair(s: Sampler, chances: list[bool], **options: Any) -> Call:
    """Two tensors alike, each of which may hold chances."""
    sizes, dtype = s.shape(), s.pick(FLOATS)
    values = {False: s.coarse, True: lambda _: s.between(1, 63) / 64}
    tensors = [s.tensor(sizes, dtype, values[chance]) for chance in chances]
    return Call(*tensors, reduction=reduction(s), **options)


def binary(s: Sampler, logits: bool) -> Call:
    call = pair(s, [not logits, True])
    for name in ["weight", "pos_weight"] if logits else ["weight"]:
        if weight := weights(s, call.args[0].sizes[-1:], call.args[0].dtype):
            call.kwargs[name] = weight
    return call


def kl_div(s: Sampler) -> Call:
    call = pair(s, [False, True], log_target=s.flag())
    if math.prod(call.args[0].sizes) and s.chance(0.3):
        call.kwargs["reduction"] = "batchmean"
    return call


def loss(name: str, sample: Any, weight: float = 1) -> Entry:
    """The layout of an unreduced loss is left open."""

    def run(*args: Any, **options: Any) -> torch.Tensor:
        result: torch.Tensor = getattr(torch.nn.functional, name)(*args, **options)
        return result.contiguous()

    return Entry(name, sample, run, rounds=True, weight=weight)


ENTRIES = [
    loss("cross_entropy", partial(classes, normalizes=True), 3),
    loss("nll_loss", partial(classes, normalizes=False), 2),
    loss("mse_loss", partial(pair, chances=[False, False])),
    loss("l1_loss", partial(pair, chances=[False, False])),
    loss("huber_loss", lambda s: pair(s, [False, False], delta=s.maybe(s.pick([0.5, 2.0])))),
    loss("binary_cross_entropy", partial(binary, logits=False)),
    loss("binary_cross_entropy_with_logits", partial(binary, logits=True)),
    loss("kl_div", kl_div),
]
