"""Cases of the families that do much arithmetic for each element."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .case import CHANNELS, SIDES, WIDTHS, Case, Draw, unnamed


def matmul(d: Draw) -> Case:
    dtype, terms, columns = d.dtype(), d.one_of(WIDTHS[4:-1]), d.one_of(WIDTHS[4:])
    while terms * columns > (2**28 if d.on_gpu else 2**25):
        columns //= 2
    few, many = d.one_of([1, 2, 3, 4, 8, 16, 32]), d.count(d.products(), terms * columns)
    weight, bias = d.randn([columns, terms], dtype), unnamed(d.randn([columns], dtype))
    layouts = [d.one_of(["", "transposed"]) for _ in range(2)]
    factors = [d.randn([max(many, 2), terms], dtype, layouts[0])]
    factors.append(d.randn([terms, columns], dtype, layouts[1]))
    m, k, n = d.one_of([(4, 4, 4), (49, 32, 49), (128, 64, 128), (197, 197, 64), (1, 128, 1024)])
    batch = d.count(min(d.products(), d.elements() * k // 4), m * k * n)
    batches = [d.randn([batch, m, k], dtype), d.randn([batch, k, n], dtype, layouts[1])]
    return d.one_of(
        [
            Case("linear", F.linear, [d.randn([few, terms], dtype), weight, bias]),
            Case("linear", F.linear, [d.randn([many, terms], dtype), weight, bias], 3),
            Case("matmul", torch.matmul, factors, 2),
            Case("bmm", torch.bmm, batches, 2),
        ]
    )


def attend(
    d: Draw, dtype: torch.dtype, queries: list[int], keys: list[int], kind: str = ""
) -> Case:
    """`kind` is "causal", "masked" or nothing."""
    inputs = [d.randn(queries, dtype), d.randn(keys, dtype), unnamed(d.randn(keys, dtype))]
    if queries == keys:
        inputs[1] = unnamed(inputs[1])
    if kind == "masked":
        inputs.append(unnamed(d.mask([queries[0], 1, 1, keys[2]]).then("", torch.logical_not)))

    def call(*tensors: Tensor) -> Tensor:
        flags = {"is_causal": kind == "causal", "enable_gqa": queries[1] != keys[1]}
        return F.scaled_dot_product_attention(*tensors, **flags)

    return Case(f"{kind} attention".strip(), call, inputs)


def attention(d: Draw) -> Case:
    dtype, width = d.dtype(rare=False), d.one_of([32, 64, 64, 80, 96, 128, 128, 256])
    heads, shared = d.one_of([(12, 12), (16, 16), (8, 8), (32, 8), (14, 2), (8, 1)])
    if d.chance(0.35):
        keys = d.one_of([300, 1024, 2048, 4097] + [32768] * d.on_gpu)
        batch = min(d.count(d.elements(), shared * keys * width), 64)
        queries = [batch, heads, d.one_of([1, 1, 4]), width]
        return attend(d, dtype, queries, [batch, shared, keys, width], d.one_of(["", "masked"]))
    length = d.one_of([77, 128, 197, 256, 512] + [1024, 1500, 2048, 4096] * d.on_gpu)
    batch = min(d.count(d.products() // 2, heads * length * length * width), 64)
    kind = d.one_of(["", "causal", "causal", "masked"])
    case = attend(d, dtype, [batch, heads, length, width], [batch, shared, length, width], kind)
    case.gradients = 3
    return case


def conv(d: Draw) -> Case:
    dtype, layout, side = d.dtype(rare=False), d.image_layout(), d.one_of(SIDES)
    inputs, outputs = d.one_of(CHANNELS), d.one_of(CHANNELS)
    kind = d.one_of(["plain", "plain", "plain", "depthwise", "stem", "transposed", "1d"])
    taps, stride, groups = d.one_of([1, 3, 3]), d.one_of([1, 1, 2]), 1
    if kind == "depthwise":
        outputs, groups, taps = inputs, inputs, d.one_of([3, 5, 7])
    elif kind == "stem":
        inputs, side, (taps, stride) = 3, 224, d.one_of([(3, 2), (7, 2), (16, 16)])
    elif kind == "transposed":
        taps, stride, side = d.one_of([2, 4]), 2, min(side, 33)
    work = inputs // groups * outputs * (taps * side // stride) ** 2
    batch = d.count(min(d.products() // work, d.elements() // (inputs * side * side)), 1)
    sizes = [min(batch, 256), inputs, side, side]
    kernel = [outputs, inputs // groups, taps, taps]
    call = F.conv2d
    if kind == "transposed":
        call, kernel = F.conv_transpose2d, [inputs, outputs, taps, taps]
    elif kind == "1d":
        call, sizes, kernel, layout = F.conv1d, [*sizes[:2], side * side], kernel[:3], ""
    padding = (taps - 1) // 2 * (taps != stride)
    return Case(
        f"{call.__name__}(stride {stride})",
        lambda x, w, b: call(x, w, b, stride=stride, padding=padding, groups=groups),
        [
            d.randn(sizes, dtype, layout),
            d.randn(kernel, dtype, layout),
            unnamed(d.randn([outputs], dtype)),
        ],
        3,
    )


def image(d: Draw) -> Case:
    dtype, layout, sizes = d.dtype(), d.image_layout(), d.images(4)
    x, small = d.randn(d.images(), dtype, layout), d.randn(sizes, dtype, layout)
    mode, scale = d.one_of(["nearest", "bilinear", "bilinear", "bicubic"]), d.one_of([2, 2, 0.5])
    window = d.one_of([(2, 2, 0), (3, 2, 1)])
    grid = unnamed(d.randn([sizes[0], *sizes[2:], 2], dtype).then("", torch.tanh))
    resize = f"interpolate({mode}, {scale})"
    case = d.one_of(
        [
            Case(f"max_pool2d{window}", lambda x: F.max_pool2d(x, *window), [x], 1),
            Case(f"avg_pool2d{window}", lambda x: F.avg_pool2d(x, *window), [x], 1),
            Case("adaptive_avg_pool2d(7)", lambda x: F.adaptive_avg_pool2d(x, 7), [x], 1),
            *[Case(resize, lambda x: F.interpolate(x, None, scale, mode), [small], 1)] * 2,
            Case(
                "grid_sample", lambda x, g: F.grid_sample(x, g, align_corners=False), [small, grid]
            ),
            Case("pixel_shuffle", lambda x: F.pixel_shuffle(x, 2), [x], 1),
        ]
    )
    case.comparable = dtype in (torch.float32, torch.float64)
    return case


def science(d: Draw) -> Case:
    dtype = d.one_of([torch.float32, torch.float32, torch.float64])
    length = d.one_of([256, 400, 1024, 4096, 16000])
    signals = d.randn([d.count(d.elements() // 2, length), length], dtype)
    side = d.one_of([4, 16, 64, 256, 1024 if d.on_gpu else 512])
    x = d.randn([min(d.count(d.products() // 16, side**3), 4096), side, side], dtype)
    definite = x.then("", lambda x: x @ x.mT + side * torch.eye(side, device=d.device))
    return d.one_of(
        [
            Case("rfft", lambda x: torch.view_as_real(torch.fft.rfft(x)), [signals], 1),
            Case("fft2", lambda x: torch.view_as_real(torch.fft.fft2(x)), [signals]),
            Case("solve", torch.linalg.solve, [definite, unnamed(x)]),
            Case("cholesky", torch.linalg.cholesky, [definite]),
        ]
    )
