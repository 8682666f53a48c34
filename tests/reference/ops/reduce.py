"""Reductions, scans and whole-tensor comparisons."""

import math
from functools import partial
from typing import Any

import torch

from .case import Entry
from .sampler import COMPUTE, FLOATS, INTS, Call, Input, Number, Sampler, Values


def shape(s: Sampler) -> list[int]:
    return s.shape(high=5, long=0.4)


def summed(s: Sampler, dtypes: list[torch.dtype] = COMPUTE) -> Input:
    sizes = shape(s)
    return s.tensor(sizes, s.dtype(dtypes), s.summable(sizes))


def factors(s: Sampler, sizes: list[int]) -> Values:
    """Values whose product neither overflows nor depends on the order."""

    def sign(dtype: torch.dtype) -> Number:
        return s.pick([1, -1]) if dtype.is_signed else 1

    return s.sprinkled(s.ordinary if math.prod(sizes) <= 32 else sign)


def over(s: Sampler, x: Input, many: bool = True) -> dict[str, Any]:
    """The dimensions to reduce, if not all."""
    if s.chance(0.25):
        return {}
    rank = len(x.sizes)
    return {"dim": s.dims(rank) if many else s.dim(rank), "keepdim": s.flag()}


def accumulator(s: Sampler, x: Input) -> torch.dtype | None:
    """A dtype to which every value of `x` has a defined cast."""
    return s.maybe(s.pick(FLOATS if x.dtype.is_floating_point else [*INTS, *FLOATS[2:]]), 0.25)


def total(s: Sampler, dtypes: list[torch.dtype] = COMPUTE) -> Call:
    x = summed(s, dtypes)
    call = Call(x, **over(s, x), dtype=accumulator(s, x))
    # Only PyTorch's GPU always rounds the elements to a 16-bit dtype before it adds them. Its CPU
    # may not for a sum over several dimensions, and never does for a mean.
    dims = call.kwargs.get("dim")
    call.cpu_only = narrows(call) and isinstance(dims, list) and len(dims) > 1
    return call


def narrows(call: Call) -> bool:
    dtype = call.kwargs.get("dtype")
    return dtype in (torch.float16, torch.bfloat16) and dtype != call.args[0].dtype


def mean(s: Sampler) -> Call:
    call = total(s, FLOATS)
    call.cpu_only = narrows(call)
    return call


def product(s: Sampler) -> Call:
    sizes = shape(s)
    x = s.tensor(sizes, s.dtype(), factors(s, sizes))
    return Call(x, **over(s, x, many=False), dtype=accumulator(s, x))


def extremum(s: Sampler, many: bool) -> Call:
    x = s.tensor(shape(s), s.dtype(), s.pick([None, s.sprinkled(s.ordinary)]))
    return Call(x, **over(s, x, many))


def along(s: Sampler) -> Call:
    x = s.tensor(shape(s), s.dtype())
    return Call(x, dim=s.dim(len(x.sizes)), keepdim=s.flag())


def truth(s: Sampler) -> Call:
    rate = s.pick([0, 0.02, 0.5, 0.98, 1])
    x = s.tensor(shape(s), s.dtype(), s.sprinkled(lambda _: s.chance(rate)))
    return Call(x, **over(s, x))


def count(s: Sampler) -> Call:
    call = truth(s)
    return Call(*call.args, dim=call.kwargs.get("dim"))


def spread(s: Sampler) -> Call:
    x = summed(s, FLOATS)
    return Call(x, **over(s, x), correction=s.maybe(s.pick([0, 1, 2, 0.5])))


def norm(s: Sampler) -> Call:
    x = summed(s, FLOATS)
    order = s.maybe(s.pick([0, 1, 2, 3, 0.5, -1, math.inf, -math.inf]), 0.8)
    return Call(x, **over(s, x), ord=order, dtype=s.maybe(s.pick(FLOATS), 0.15))


def logsumexp(s: Sampler) -> Call:
    x = s.tensor(shape(s), s.dtype(FLOATS), s.sprinkled(s.ordinary))
    if x.dtype.is_floating_point and s.chance(0.2):
        x.data *= 100
    return Call(x, dim=s.dims(len(x.sizes)), keepdim=s.flag())


def cumsum(s: Sampler) -> Call:
    x = summed(s)
    return Call(x, s.dim(len(x.sizes)), dtype=accumulator(s, x))


def cumprod(s: Sampler) -> Call:
    x = product(s).args[0]
    return Call(x, s.dim(len(x.sizes)), dtype=accumulator(s, x))


def similar(s: Sampler) -> list[Input]:
    """Two tensors that are equal, or differ in one element by a little or a lot."""
    a = s.tensor(s.shape(long=0, high=3), s.dtype(FLOATS), s.sprinkled(s.ordinary))
    values = a.build(a.dtype).clone(memory_format=torch.contiguous_format)
    if values.numel() and a.dtype != torch.bool and s.chance(0.6):
        change = s.pick([1e-7, 1e-4, 0.03, 1]) if a.dtype.is_floating_point else 1
        values.view(-1)[s.between(0, values.numel() - 1)] += change
    if s.chance(0.1):
        values = values.unsqueeze(0) if s.chance(0.5) else values.to(s.pick(FLOATS))
    return [s.holding(values), a]


def closeness(s: Sampler) -> Call:
    rtol, atol = (-1.0 if s.slip() else s.maybe(s.pick([0.0, 1e-3, 0.1]), 0.4) for _ in range(2))
    return Call(*similar(s), rtol=rtol, atol=atol, equal_nan=s.flag())


ENTRIES = [
    Entry("sum", total, weight=4),
    Entry("mean", mean, weight=2),
    Entry("prod", product, rounds=True, weight=2),
    *[Entry(name, partial(extremum, many=True), weight=2) for name in ["amax", "amin"]],
    *[Entry(name, partial(extremum, many=False), weight=2) for name in ["argmax", "argmin"]],
    *[Entry(name, lambda s: Call(s.tensor(shape(s), s.dtype()))) for name in ["max", "min"]],
    Entry("max_dim", along, torch.max, weight=2),
    Entry("min_dim", along, torch.min, weight=2),
    Entry("any", truth, weight=2),
    Entry("all", truth, weight=2),
    Entry("count_nonzero", count),
    Entry("var", spread, weight=2),
    Entry("std", spread, weight=2),
    Entry("vector_norm", norm, torch.linalg.vector_norm, rounds=True, weight=3),
    Entry("logsumexp", logsumexp, rounds=True, weight=2),
    Entry("cumsum", cumsum, weight=2),
    Entry("cumprod", cumprod, weight=2),
    Entry("equal", lambda s: Call(*similar(s))),
    Entry("allclose", closeness),
    Entry("isclose", closeness),
]
