"""Element-wise ops."""

import math
import operator
from collections.abc import Callable
from functools import partial

import torch

from .case import Entry
from .sampler import COMPUTE, FLOATS, INTS, Call, Input, Number, Sampler, Values

Dtypes = list[torch.dtype]
BITS = [torch.bool, *INTS]
MOSTLY_FLOATS = [*FLOATS, *FLOATS, *COMPUTE]


def operands(
    s: Sampler, count: int, dtypes: Dtypes, values: Values | None = None, mixed: float = 0.35
) -> list[Input]:
    """Tensors that broadcast together. With probability `mixed`, each has a dtype of its own."""
    sizes, dtype = s.shape(), s.dtype(dtypes)
    others = [s.dtype(dtypes) if s.chance(mixed) else dtype for _ in range(count - 1)]
    # Where an expanded operand is cast, PyTorch's CPU and GPU give results of different strides.
    expand = not others or (set(others) == {dtype} and (dtype in FLOATS or dtypes is BITS))
    first = sizes if s.chance(0.95 if s.in_place else 0.6) else s.broadcastable(sizes)
    tensors = [s.tensor(first, dtype, values, s.chance(0.3) if s.in_place else expand)]
    for other in others:
        tensors.append(
            s.tensor([] if s.chance(0.12) else s.broadcastable(sizes), other, values, expand)
        )
    return tensors


def unary(s: Sampler, dtypes: Dtypes = MOSTLY_FLOATS) -> Call:
    return Call(*operands(s, 1, dtypes))


def binary(s: Sampler, dtypes: Dtypes = COMPUTE, scalars: float = 0.3) -> Call:
    a, b = operands(s, 2, dtypes)
    return Call(a, s.scalar(a.dtype if s.chance(0.5) else None) if s.chance(scalars) else b)


def arithmetic(s: Sampler) -> Call:
    """The second operand may be a CPU tensor of rank 0, wherever the first is."""
    call = binary(s)
    if isinstance(call.args[1], Input) and not call.args[1].sizes:
        call.args[1].host = s.chance(0.5)
        # PyTorch's GPU rounds one that is on the device to the other's dtype, which may overflow.
        a, b = call.args
        if a.sizes and a.dtype.is_floating_point and b.dtype.is_floating_point and not b.host:
            value = b.data[b.offset]
            call.cpu_only = bool(value.isfinite() and value.to(a.dtype).isinf())
    return call


def scaled(s: Sampler) -> Call:
    if s.chance(0.7):
        return arithmetic(s)
    a, b = operands(s, 2, COMPUTE, s.sprinkled(s.ordinary))
    return Call(a, b, alpha=factor(s, a.dtype))


def factor(s: Sampler, dtype: torch.dtype) -> Number:
    return s.pick([0.5, -1.5, 0.1, 2, 0] if s.same(dtype).is_floating_point else [2, 3, -1, 0])


def division(s: Sampler) -> Call:
    def awkward(dtype: torch.dtype) -> Number:
        value = s.extreme(dtype)
        # PyTorch's vector and scalar kernels disagree on a quotient that overflows.
        if dtype.is_floating_point and math.isfinite(value) and not 1e-9 < abs(value) < 1e9:
            return math.copysign(0, value)
        # PyTorch dies of a signal when it divides the least integer by -1.
        return value + 1 if dtype in INTS[1:] and value == torch.iinfo(dtype).min else value

    a, b = operands(s, 2, [*INTS, *FLOATS], s.pick([s.ordinary, s.coarse, awkward]))
    if s.chance(0.9) and not b.dtype.is_floating_point:
        b.data[b.data == 0] = 1
    return Call(a, s.scalar() if s.chance(0.3) else b)


def div(s: Sampler) -> Call:
    mode = s.pick([None, None, "trunc", "floor"])
    if mode is None:
        return arithmetic(s)
    a, b = division(s).args
    call = Call(a, b, rounding_mode=mode)
    # PyTorch's devices round a quotient by one number differently, and truncation magnifies that.
    is_number = not isinstance(b, Input) or b.storage_len() - b.offset == 1
    call.cpu_only = mode == "trunc" and is_number
    return call


def power(s: Sampler) -> Call:
    if s.chance(0.5):
        exponents = [0, 1, 2, 3, -1, -2, 5, 0.5, -0.5, 2.0, 1.5, -2.5, 0.0, True]
        call = Call(*operands(s, 1, COMPUTE), s.pick(exponents))
        # Only PyTorch's GPU takes a root of float16, which differs at -0 and minus infinity.
        call.cpu_only = call.args[0].dtype == torch.float16 and abs(call.args[1]) == 0.5
        return call
    return Call(*operands(s, 2, COMPUTE, s.sprinkled(s.pick([s.ordinary, s.coarse]))))


def shift(s: Sampler) -> Call:
    a, b = operands(s, 2, INTS)
    return Call(a, s.between(-1, 66) if s.chance(0.3) else b)


def scalar_first(s: Sampler) -> Call:
    tensor = s.tensor(s.shape(), s.dtype(), s.ordinary)
    return Call(s.pick([2, -3, 1, 0, 7, 0.5, -1.5, 2.0]), tensor)


def clamp(s: Sampler, bounds: int) -> Call:
    x, *limits = operands(s, 1 + bounds, [*INTS, *FLOATS])
    return Call(
        x, *(limits if s.chance(0.4) else [s.scalar(s.pick([None, x.dtype])) for _ in limits])
    )


def where(s: Sampler) -> Call:
    a, b = operands(s, 2, COMPUTE)
    dtype = s.pick(INTS[1:] + FLOATS) if s.slip() else torch.bool
    condition = s.tensor(s.broadcastable(a.sizes), dtype)
    return Call(condition, *[s.scalar(x.dtype) if s.chance(0.25) else x for x in (a, b)])


def masked_fill(s: Sampler) -> Call:
    x = s.any_tensor()
    return Call(x, s.tensor(s.broadcastable(x.sizes), s.same(torch.bool)), s.scalar(x.dtype))


def lerp(s: Sampler) -> Call:
    start, end, weight = operands(s, 3, FLOATS, s.sprinkled(s.ordinary), mixed=0.04)
    return Call(start, end, weight if s.chance(0.5) else s.pick([0, 1, 0.25, 0.5, 0.9, -1.5]))


def fused(s: Sampler, dtypes: Dtypes) -> Call:
    x, a, b = operands(s, 3, dtypes, s.sprinkled(s.ordinary), mixed=0.15)
    return Call(x, a, b, value=s.maybe(factor(s, x.dtype)))


def gelu(s: Sampler) -> Call:
    # Near the limits of the dtype, PyTorch's answer differs between its own kernels.
    x = operands(s, 1, FLOATS, lambda t: s.normal(4) if t.is_floating_point else s.ordinary(t))
    return Call(*x, approximate=s.pick([None, "none", "tanh", "tanh"]))


def softplus(s: Sampler) -> Call:
    beta, threshold = s.maybe(s.pick([0.5, 2.0, -1.0])), s.maybe(s.pick([1.0, 5.0, 50.0]))
    return Call(*operands(s, 1, FLOATS), beta=beta, threshold=threshold)


def each(names: str, sample: Callable[[Sampler], Call], in_place: bool = True) -> list[Entry]:
    return [Entry(name, sample, in_place=in_place) for name in names.split()]


ENTRIES = [
    *each("abs neg sign floor ceil round trunc square relu", partial(unary, dtypes=COMPUTE)),
    *each("exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal", unary),
    *each("sin cos tan tanh erf sigmoid frac", unary),
    *each("silu", partial(unary, dtypes=FLOATS)),
    *each("isnan isinf isfinite", unary, in_place=False),
    *each("logical_not", partial(unary, dtypes=COMPUTE)),
    *each("bitwise_not", partial(unary, dtypes=BITS)),
    Entry("gelu", gelu, in_place=True),
    Entry("softplus", softplus),
    Entry("add", scaled, in_place=True, rounds=True, weight=3),
    Entry("sub", scaled, in_place=True, rounds=True, weight=2),
    Entry("mul", arithmetic, in_place=True, weight=2),
    Entry("div", div, in_place=True, weight=3),
    *each("floor_divide remainder fmod", division),
    Entry("pow", power, in_place=True, weight=2),
    *each("eq ne lt le gt ge", arithmetic),
    *each("logical_and logical_or logical_xor atan2", partial(binary, scalars=0)),
    *each("minimum maximum", partial(binary, scalars=0), in_place=False),
    *each("bitwise_and bitwise_or bitwise_xor", partial(binary, dtypes=BITS)),
    *each("bitwise_left_shift bitwise_right_shift", shift),
    Entry("clamp", partial(clamp, bounds=2), in_place=True, weight=2),
    *each("clamp_min clamp_max", partial(clamp, bounds=1)),
    Entry("where", where, torch.where, weight=2),
    Entry("masked_fill", masked_fill, in_place=True),
    Entry("lerp", lerp, in_place=True),
    Entry("addcmul", partial(fused, dtypes=COMPUTE), in_place=True),
    Entry("addcdiv", partial(fused, dtypes=FLOATS), in_place=True),
    Entry("scalar + tensor", scalar_first, operator.add, weight=0.5),
    Entry("scalar - tensor", scalar_first, operator.sub, weight=0.5),
    Entry("scalar * tensor", scalar_first, operator.mul, weight=0.5),
    Entry("scalar / tensor", scalar_first, operator.truediv, weight=0.5),
    Entry("scalar % tensor", scalar_first, operator.mod, weight=0.5),
    Entry("scalar ** tensor", scalar_first, torch.pow, weight=0.5),
]
