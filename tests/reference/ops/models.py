"""Matrix products, normalisations and attention."""

import math
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from .case import Entry
from .sampler import FLOATS, INTS, Call, Input, Number, Sampler

MULTIPLIED = [*FLOATS, *FLOATS, *FLOATS, *INTS]


def extents(s: Sampler, count: int) -> list[int]:
    """Sizes on both sides of the usual tiles."""
    long = s.pick([0, 0, 0.4, 0.8])
    return [
        s.pick([8, 16, 17, 33, 64, 70, 130]) if s.chance(long) else s.size() for _ in range(count)
    ]


def product_of(s: Sampler, dtypes: list[torch.dtype]) -> tuple[list[int], torch.dtype]:
    """M, K, N and a dtype. PyTorch refuses bools, but not if it finds nothing to compute."""
    sizes, dtype = extents(s, 3), s.dtype(dtypes)
    return [max(size, 1) for size in sizes] if dtype == torch.bool else sizes, dtype


def factor(s: Sampler, sizes: list[int], dtype: torch.dtype, depth: int) -> Input:
    return s.tensor(sizes, s.same(dtype), s.ordinary if depth <= 5 else s.coarse)


def matmul(s: Sampler) -> Call:
    (m, k, n), dtype = product_of(s, MULTIPLIED)
    batch = s.shape(1, 2, long=0) if s.chance(0.5) and dtype != torch.bool else []
    a = [k] if s.chance(0.15) else [*s.broadcastable(batch), m, k]
    b = [k] if s.chance(0.15) else [*s.broadcastable(batch), k, n]
    left, right = factor(s, [] if s.slip() else s.near(a), dtype, k), factor(s, b, dtype, k)
    # With nothing to compute, only some of PyTorch's paths compare the dtypes.
    unnoticed = left.dtype != right.dtype and 0 in [*left.sizes, *right.sizes]
    return matmul(s) if unnoticed else Call(left, right)


def addmm(s: Sampler) -> Call:
    (m, k, n), dtype = product_of(s, MULTIPLIED)
    bias = s.tensor(s.broadcastable([m, n]), s.same(dtype), s.sprinkled(s.coarse))
    a, b = factor(s, s.near([m, k]), dtype, k), factor(s, [k, n], dtype, k)
    scales = [0, 2, -1, 0.5] if dtype.is_floating_point else [0, 2, 3]
    return Call(bias, a, b, beta=s.maybe(s.pick(scales)), alpha=s.maybe(s.pick(scales[1:])))


def linear(s: Sampler) -> Call:
    (m, k, n), dtype = product_of(s, FLOATS)
    x = factor(s, s.near([*s.pick([[], [m], [m], [s.size(), m]]), k]), dtype, k)
    return Call(x, factor(s, [n, k], dtype, k), bias=s.maybe(s.tensor([n], dtype, s.coarse), 0.7))


def activations(s: Sampler, low: int, long: float = 0.5) -> Input:
    shift, scale = s.pick([(0, 1), (0, 1), (0, 1), (1, 1), (0, 10)])

    def value(dtype: torch.dtype) -> Number:
        return shift + s.normal(scale) if dtype.is_floating_point else s.ordinary(dtype)

    return s.tensor(s.shape(low, long=long), s.dtype(FLOATS), s.sprinkled(value))


def softmax(s: Sampler) -> Call:
    x = activations(s, 0)
    return Call(x, s.pick([-1, s.dim(len(x.sizes))]), dtype=s.maybe(s.pick(FLOATS), 0.2))


def affine(s: Sampler, x: Input, sizes: list[int], names: list[str]) -> dict[str, Any]:
    dtype = x.dtype
    options: dict[str, Any] = {"eps": s.maybe(s.pick([1e-2, 1e-6, 1e-12]))}
    for name in names:
        values = s.tensor(s.near(sizes), dtype, lambda t: s.normal() if t in FLOATS else 1)
        options[name] = s.maybe(values, 0.7)
    return options


def trailing_norm(s: Sampler, names: list[str]) -> Call:
    x = activations(s, 1)
    sizes = x.sizes[-s.pick([1, 1, s.between(1, len(x.sizes))]) :]
    return Call(x, s.near(sizes), **affine(s, x, sizes, names))


def run_rms_norm(x: torch.Tensor, sizes: list[int], **options: Any) -> torch.Tensor:
    """The result is contiguous on a GPU. On the CPU, PyTorch sometimes keeps the input's layout."""
    return functional.rms_norm(x, sizes, **options).contiguous()


def group_norm(s: Sampler) -> Call:
    x = activations(s, 2)
    channels = x.sizes[1]
    groups = s.pick([n for n in range(1, 33) if channels % n == 0]) + s.slip()
    return Call(x, groups, **affine(s, x, [channels], ["weight", "bias"]))


def attention(s: Sampler) -> Call:
    dtype = s.dtype(FLOATS)
    queries, keys = (s.pick([1, 1, 2, 3, 5, 16, 33, 70, 130]) for _ in range(2))
    width = s.pick([1, 4, 5, 8, 16, 32, 64, 64, 80, 128])
    batch, heads, group = s.shape(0, 1, long=0), s.between(1, 3), s.pick([1, 1, 2, 3])
    lead = [] if s.chance(0.1) else [*batch, heads]
    grouped = [*batch, heads * group] if lead else []

    def normal(dtype: torch.dtype) -> Number:
        return s.normal() if dtype.is_floating_point else s.ordinary(dtype)

    q = s.tensor([*grouped, queries, width], dtype, normal)
    k = s.tensor(s.near([*lead, keys, width]), s.same(dtype), normal)
    v = s.tensor([*lead, keys, s.pick([width, width, width, 3])], dtype, normal)
    mask, causal = None, s.pick([None, None, "upper_left", "lower_right"])
    if causal is None and s.chance(0.7):
        sizes = [*s.broadcastable(grouped), s.pick([1, queries, queries]), keys]
        if s.chance(0.5):
            mask = s.tensor(sizes, torch.bool, lambda _: s.chance(0.7))
        else:
            hidden = dtype.is_floating_point and s.chance(0.5)
            mask = s.tensor(
                sizes, dtype, lambda t: -math.inf if hidden and s.chance(0.3) else normal(t)
            )
    enable_gqa = True if lead and group > 1 and not s.slip() else None
    scale = s.maybe(s.pick([0.05, 0.125, 0.25]), 0.3)
    return Call(q, k, v, attn_mask=mask, causal=causal, scale=scale, enable_gqa=enable_gqa)


def run_attention(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: str | None = None, **options: Any
) -> torch.Tensor:
    if causal == "lower_right":
        queries, keys = q.shape[-2], k.shape[-2]
        options["attn_mask"] = torch.ones(queries, keys, dtype=torch.bool).tril(keys - queries)
    out = functional.scaled_dot_product_attention(
        q, k, v, is_causal=causal == "upper_left", **options
    )
    # The strides depend on the kernel that PyTorch picks.
    return out.contiguous()


ENTRIES = [
    Entry("matmul", matmul, weight=5),
    Entry("addmm", addmm, weight=3),
    Entry("linear", linear, rounds=True, weight=3),
    Entry("softmax", softmax, weight=3),
    Entry("log_softmax", softmax, rounds=True, weight=3),
    Entry("layer_norm", partial(trailing_norm, names=["weight", "bias"]), rounds=True, weight=3),
    Entry("rms_norm", partial(trailing_norm, names=["weight"]), run_rms_norm, weight=3),
    Entry("group_norm", group_norm, torch.group_norm, rounds=True, weight=3),
    Entry("scaled_dot_product_attention", attention, run_attention, rounds=True, weight=5),
]
