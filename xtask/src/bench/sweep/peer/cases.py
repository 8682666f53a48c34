"""The cases of a sweep, and the fixed rows of kinds that are hard to make fast."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import bfloat16, float32

from . import heavy, simple
from .case import Case, Draw, unnamed

# Each family's number of cases in a sweep.
FAMILIES = {
    simple.unary: 22,
    simple.binary: 18,
    simple.copy: 20,
    simple.reduce: 20,
    simple.normalize: 18,
    simple.index: 18,
    simple.sort: 12,
    simple.loss: 6,
    simple.draws: 8,
    heavy.matmul: 18,
    heavy.attention: 14,
    heavy.conv: 12,
    heavy.image: 10,
    heavy.science: 4,
}


def drawn(seed: int, device: str) -> list[Case]:
    cases = []
    for family, count in FAMILIES.items():
        for number in range(count):
            d = Draw((seed, family.__name__, number), device)
            case = family(d)
            gradients = case.gradients * d.chance(0.35)
            cases.append(replace(case, gradients=gradients, family=family.__name__))
    return cases


def fixed(device: str) -> list[Case]:
    d = Draw(0, device)
    return [replace(case, family="hard") for case in (on_gpu(d) if d.on_gpu else on_cpu(d))]


def index_add(d: Draw, dtype: torch.dtype, rows: int, sizes: list[int]) -> Case:
    inputs = [d.randn([rows, sizes[1]], dtype), d.randn(sizes, dtype)]
    inputs.append(unnamed(d.indices(sizes[:1], rows, skewed=False)))
    comparable = dtype == float32
    return Case("index_add", lambda x, s, i: x.index_add(0, i, s), inputs, comparable=comparable)


def to_float8(d: Draw, sizes: list[int]) -> Case:
    return Case("to(e4m3)", lambda x: x.to(torch.float8_e4m3fn), [d.randn(sizes, float32)])


def on_gpu(d: Draw) -> list[Case]:
    whole = [
        heavy.attend(d, bfloat16, sizes, sizes, kind)
        for sizes, kind in [
            ([4, 8, 2048, 256], "causal"),
            ([4, 32, 2048, 80], "causal"),
            ([1, 32, 8192, 128], "causal"),
            ([16, 12, 1024, 64], "causal"),
            ([64, 12, 197, 64], ""),
        ]
    ]
    decoding = [
        heavy.attend(d, bfloat16, [batch, 32, queries, 128], [batch, 8, keys, 128])
        for batch, queries, keys in [(32, 1, 4096), (1, 1, 131072), (8, 4, 4096)]
    ]
    sorts = [
        Case("sort", lambda x: x.sort().values, [d.randn(sizes, float32)])
        for sizes in ([1 << 24], [4096, 4096], [64, 50257], [65536, 128])
    ]
    return [
        *whole,
        *(replace(case, gradients=3) for case in whole),
        *decoding,
        *sorts,
        Case("topk(10000)", lambda x: x.topk(10_000).values, [d.randn([1 << 24], float32)]),
        simple.randperm(d, 1 << 24),
        index_add(d, bfloat16, 16, [65536, 768]),
        to_float8(d, [16384, 4096]),
        Case("triu", torch.triu, [d.randn([8192, 8192], float32)]),
    ]


def on_cpu(d: Draw) -> list[Case]:
    layers = [
        Case("linear", F.linear, [d.randn([rows, 2048], dtype), d.randn([8192, 2048], dtype)])
        for rows, dtype in [
            (2, bfloat16),
            (4, bfloat16),
            (8, bfloat16),
            (16, bfloat16),
            (4, float32),
        ]
    ]
    square = [1024, 1024]
    positive = d.randn(square, float32).then("", torch.exp)
    channel = unnamed(d.randn([256], float32))
    image = d.randn([4, 256, 32, 32], float32, "channels-last")
    spread = [d.randn(square, float32)] * 2 + [unnamed(d.indices(square, 1024, skewed=False))]
    return [
        *layers,
        heavy.attend(d, float32, [1, 32, 4, 128], [1, 8, 2048, 128]),
        Case("sin", torch.sin, [d.randn(square, float32)]),
        Case("pow(1.7)", lambda x: x**1.7, [positive]),
        Case("log", torch.log, [d.randn(square, torch.float64).then("", torch.exp)]),
        Case("group_norm(32)", lambda x, w: F.group_norm(x, 32, w, w), [image, channel]),
        index_add(d, float32, 4096, [16384, 256]),
        Case("scatter_add(1)", lambda x, s, i: x.scatter_add(1, i, s), spread),
        to_float8(d, square),
        Case("bmm", torch.bmm, [d.randn([65536, 4, 4], float32)] * 2),
    ]
