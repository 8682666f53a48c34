"""Cases of the families that pass over memory once or a few times."""

import torch
import torch.nn.functional as F

from .case import SHORT, Case, Draw, Input, unnamed


def unary(d: Draw) -> Case:
    anywhere = [torch.exp, torch.sin, torch.cos, torch.tanh, torch.sigmoid, torch.erf, torch.abs]
    anywhere += [torch.neg, torch.square, torch.atan, torch.floor, torch.expm1]
    activations = [F.relu, F.gelu, F.silu, F.softplus, F.leaky_relu, F.hardswish, F.mish, F.elu]
    calls = {function.__name__: function for function in [*anywhere, *activations]}
    calls["gelu(tanh)"] = lambda x: F.gelu(x, approximate="tanh")
    calls["clamp"] = lambda x: x.clamp(-1, 1)
    calls["mul(0.125)"] = lambda x: x * 0.125
    positive = {f.__name__: f for f in (torch.log, torch.log1p, torch.sqrt, torch.rsqrt)}
    positive |= {"pow(1.7)": lambda x: x**1.7, "reciprocal": torch.reciprocal}
    name, call = d.one_of([*calls.items(), *positive.items()])
    x = d.matrix()
    return Case(name, call, [x.then("", torch.Tensor.exp_) if name in positive else x], 1)


def binary(d: Draw) -> Case:
    sizes, dtype = d.rows(), d.dtype()
    other = d.one_of([sizes, sizes, sizes[-1:], [*sizes[:-1], 1]])
    x = d.randn(sizes, dtype, d.layout())
    y = d.randn(other, torch.float32 if d.chance(0.1) else dtype, d.layout() * (other == sizes))
    same = unnamed(d.randn(sizes, dtype))
    return d.one_of(
        [
            *(Case(f.__name__, f, [x, y], 2) for f in (torch.add, torch.mul) * 2),
            Case("div", torch.div, [x, y.then("", torch.Tensor.exp_)], 2),
            Case("maximum", torch.maximum, [x, y], 2),
            Case("pow", torch.pow, [x.then("", torch.Tensor.exp_), y], 2),
            Case("gt", torch.gt, [x, y]),
            Case("where", lambda x, y, mask: torch.where(mask, x, y), [x, y, d.mask(other)], 2),
            Case("masked_fill", lambda x, mask: x.masked_fill(mask, 0.5), [x, d.mask(other)], 1),
            Case("addcmul", torch.addcmul, [x, same, y], 3),
            Case("lerp", lambda x, y: x.lerp(y, 0.1), [x, same], 2),
        ]
    )


def copy(d: Draw) -> Case:
    x, dim, part = d.matrix(), d.one_of([0, -2, -1]), d.matrix(3)
    heads = [d.one_of([1, 4, 16]), 0, d.one_of([8, 12, 32]), d.one_of([64, 80, 128])]
    heads[1] = d.count(d.elements(), heads[0] * heads[2] * heads[3])
    split = d.randn(heads, d.dtype()).then("as heads", lambda x: x.transpose(1, 2))
    image = d.randn(d.images(), d.dtype(), layout := d.image_layout())
    other = torch.contiguous_format if layout else torch.channels_last
    dtype, mode = d.one_of(list(SHORT)), d.one_of(["constant", "reflect", "replicate"])
    # What a negative number becomes as an unsigned one is not defined.
    cast = x.then("", torch.Tensor.abs_) if dtype == torch.uint8 else x
    return d.one_of(
        [
            *[Case(f"to({SHORT[dtype]})", lambda x: x.to(dtype, copy=True), [cast])] * 3,
            Case("contiguous", torch.Tensor.contiguous, [split]),
            Case("the other format", lambda x: x.clone(memory_format=other), [image]),
            Case(f"cat({dim})", lambda *xs: torch.cat(xs, dim), [part, *[unnamed(part)] * 2], 3),
            Case(f"stack({dim})", lambda *xs: torch.stack(xs, dim), [part, unnamed(part)], 2),
            Case(f"pad({mode})", lambda x: F.pad(x, [2] * 4, mode), [image], 1),
            Case(f"flip({dim})", lambda x: x.flip(dim), [x], 1),
            Case(f"roll({dim})", lambda x: x.roll(3, dim), [x], 1),
            Case("triu", torch.triu, [x], 1),
            Case(f"repeat_interleave({dim})", lambda x: x.repeat_interleave(4, dim), [part], 1),
        ]
    )


def reduce(d: Draw) -> Case:
    x, dim = d.matrix(), d.one_of([0, -2, -1, -1])
    image = d.randn(d.images(), d.dtype(), d.image_layout())
    dims = d.one_of([(2, 3), (0, 2, 3), (1,)])
    along = [torch.sum, torch.mean, torch.amax, torch.var, torch.logsumexp]
    return d.one_of(
        [
            *(Case(f"{f.__name__}({dim})", lambda x, f=f: f(x, dim), [x], 1) for f in along),
            Case("sum", torch.sum, [x], 1),
            Case(f"mean{dims}", lambda x: x.mean(dims), [image], 1),
            Case(f"norm({dim})", lambda x: torch.linalg.vector_norm(x, dim=dim), [x], 1),
            Case(f"max({dim})", lambda x: x.max(dim).values, [x]),
            Case(f"argmax({dim})", lambda x: x.argmax(dim), [x]),
            Case(f"any({dim})", lambda x: x.any(dim), [d.mask(d.rows())]),
            Case(f"cumsum({dim})", lambda x: x.cumsum(dim), [x], 1, comparable=not d.on_gpu),
        ]
    )


def normalize(d: Draw) -> Case:
    sizes, images, dtype, dim = d.rows(), d.images(), d.dtype(), d.one_of([-1, -1, -1, -2])
    x, image = d.randn(sizes, dtype, d.layout()), d.randn(images, dtype, d.image_layout())
    row, channel = unnamed(d.randn(sizes[-1:], dtype)), unnamed(d.randn(images[1:2], dtype))
    groups = 32 if images[1] % 32 == 0 else 8

    def batch_norm(training: bool) -> Case:
        return Case(
            f"batch_norm({'training' if training else 'inference'})",
            lambda x, w, b, mean, var: F.batch_norm(x, mean, var, w, b, training),
            [image, channel, channel, channel, channel.then("", torch.Tensor.exp_)],
            3 * training,
        )

    return d.one_of(
        [
            Case(f"softmax({dim})", lambda x: x.softmax(dim), [x], 1),
            Case(f"log_softmax({dim})", lambda x: x.log_softmax(dim), [x], 1),
            Case("layer_norm", lambda x, w, b: F.layer_norm(x, w.shape, w, b), [x, row, row], 3),
            Case("rms_norm", lambda x, w: F.rms_norm(x, w.shape, w), [x, row], 2),
            Case(
                f"group_norm({groups})",
                lambda x, w, b: F.group_norm(x, groups, w, b),
                [image, channel, channel],
                3,
            ),
            batch_norm(True),
            batch_norm(False),
        ]
    )


def index(d: Draw) -> Case:
    dtype, width = d.dtype(), d.one_of([1, 16, 64, 384, 768, 777, 4096])
    count, dim = d.count(d.elements() // 2, width), d.one_of([0, 0, 1])
    rows = min(d.one_of([16, 1000, 50257]), max(d.elements() // width, 16))
    table, ids = d.randn([rows, width], dtype), d.indices([count], rows)
    source = unnamed(d.randn([count, width], dtype))
    across = d.randn([rows, width] if dim == 0 else [width, rows], dtype)
    sizes = [count, width] if dim == 0 else [width, count]
    each, values = d.indices(sizes, rows), unnamed(d.randn(sizes, dtype))
    bags = d.indices([max(count // 16, 1), 16], rows)
    exact = dtype in (torch.float32, torch.float64)
    mask = d.mask(masked := d.rows(2))
    cases = [
        Case("embedding", lambda w, i: F.embedding(i, w), [table, ids], 1),
        Case("embedding_bag", lambda w, i: F.embedding_bag(i, w), [table, bags], 1),
        Case("x[indices]", lambda x, i: x[i], [table, ids], 1),
        Case(f"index_select({dim})", lambda x, i: x.index_select(dim, i), [across, ids], 1),
        Case(f"gather({dim})", lambda x, i: x.gather(dim, i), [across, each], 1),
        Case("index_add", lambda x, s, i: x.index_add(0, i, s), [table, source, ids]),
        Case("index_put", lambda x, s, i: x.index_put([i], s, True), [table, source, ids]),
        Case(
            f"scatter_add({dim})", lambda x, s, i: x.scatter_add(dim, i, s), [across, values, each]
        ),
        Case("masked_select", torch.masked_select, [d.randn(masked, dtype), unnamed(mask)], 1),
        Case("nonzero", torch.nonzero, [mask]),
    ]
    case = d.one_of(cases)
    case.comparable = exact
    return case


def sort(d: Draw) -> Case:
    dtype, count = d.dtype(), d.elements() // 8
    sizes = d.one_of([[count], d.rows(8), d.rows(8)])
    x, k = d.randn(sizes, dtype), min(d.one_of([2, 8, 50, 1000]), sizes[-1] // 4)
    ids = d.indices([count], d.one_of([100, 50257, 10**9]))
    edges = d.randn([d.one_of([16, 1000, 100_000])], dtype).then("", lambda x: x.sort().values)
    return d.one_of(
        [
            *[Case("sort", lambda x: x.sort(stable=True).indices, [x])] * 2,
            *[Case(f"topk({k})", lambda x: x.topk(k).values, [x])] * 2,
            Case("sort", lambda x: x.sort(stable=True).indices, [ids]),
            Case("median", lambda x: x.median(-1).values, [x]),
            Case("unique", torch.unique, [ids]),
            Case("bincount", torch.bincount, [d.indices([count], d.one_of([100, 50257]))]),
            Case("searchsorted", torch.searchsorted, [edges, x]),
        ]
    )


def loss(d: Draw) -> Case:
    *rows, classes = d.rows()
    sizes, dtype = [rows[0] * rows[-1] if rows[1:] else rows[0], classes], d.dtype()
    x, labels = d.randn(sizes, dtype), unnamed(d.indices(sizes[:1], classes))
    target = unnamed(x.then("", torch.sigmoid))
    others = [F.mse_loss, F.smooth_l1_loss, F.binary_cross_entropy_with_logits]
    case = d.one_of(
        [
            *[Case("cross_entropy", F.cross_entropy, [x, labels], 1)] * 3,
            *(Case(f.__name__, f, [x, target], 1) for f in others),
        ]
    )
    case.comparable = dtype in (torch.float32, torch.float64)
    return case


def draws(d: Draw) -> Case:
    x, count = d.randn(d.rows(), d.dtype()), d.elements() // 8
    weights = d.randn(d.rows(8), torch.float32).then("", torch.exp)
    in_place = [torch.Tensor.uniform_, torch.Tensor.normal_, torch.Tensor.exponential_]
    return d.one_of(
        [
            *(Case(f.__name__, f, [x]) for f in in_place),
            Case("dropout", lambda x: F.dropout(x, 0.1), [x], 1),
            Case("random_(1000)", lambda x: x.random_(1000), [x.then("as i64", torch.Tensor.long)]),
            Case("multinomial", lambda x: x.flatten(0, -2).multinomial(1), [weights]),
            randperm(d, count),
        ]
    )


def randperm(d: Draw, count: int) -> Case:
    nothing = Input(str(count), lambda: torch.empty(0, device=d.device))
    return Case("randperm", lambda _: torch.randperm(count, device=d.device), [nothing])
