"""Records the overloads that exported programs call and that `op_db`'s own samples do not reach.

By default those are the samples below. With --op-db they are a few samples of each entry of
`op_db`: as it is, in place, under its other names, and as run_decompositions() rewrites it. As in a
.pt2 file, arguments go by name and defaults are left out. `cargo xtask conform` replays either.
The first line has the names of each overload's parameters.
"""

import argparse
import contextlib
import itertools
import json
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import torch.ao.quantization.fx._decomposed
import transformers.integrations.moe  # noqa: F401
from opinfo.case import Settings
from opinfo.program import Trace, Unrecordable
from opinfo.samples import INVARIANTS, answer, draw, line
from opinfo.tolerance import Tolerances
from torch import Tensor, nn
from torch.testing._internal.opinfo.core import OpInfo, SampleInput
from torchvision import ops as vision

aten, prims, quantized = torch.ops.aten, torch.ops.prims, torch.ops.quantized_decomposed
SETTINGS = Settings(0, [torch.float32], 48, False, None)
SPACES = {"aten", "prims", "quantized_decomposed", "torchvision", "transformers"}
Sample = tuple[Any, ...]


class Exported(Trace):
    """Writes calls as a .pt2 file has them, after replacing those that the table has."""

    def __init__(self, table: dict[Any, Callable[..., Any]]) -> None:
        super().__init__(0)
        self.table = table

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if len(self.program.calls) > 400:
            raise Unrecordable("it makes too many calls")
        if op in self.table:
            with self:
                result = self.table[op](*args, **(kwargs or {}))
            if result is not NotImplemented:
                return result
        named = dict(kwargs or {})
        for parameter, value in zip(op._schema.arguments, args, strict=False):
            default = parameter.default_value
            if not (parameter.has_default_value() and repr(value) == repr(default)):
                named[parameter.name] = value
        return super().__torch_dispatch__(op, types, (), named)


def x(*sizes: int) -> Tensor:
    return torch.randn(sizes, requires_grad=True)


def ends(*values: int) -> Tensor:
    return torch.tensor(values, dtype=torch.int32)


def products() -> Iterator[Sample]:
    experts = torch.ops.transformers.grouped_mm_fallback
    yield experts, x(7, 3), x(4, 3, 2), ends(1, 1, 6, 7)
    yield experts, x(2, 3), x(5, 2, 3).detach().mT.requires_grad_(), ends(0, 1, 1, 1, 2)
    yield experts, x(5, 3), x(2, 3, 2), ends(0, 3)
    yield aten._grouped_mm, x(8, 4), x(2, 4, 4), ends(4, 8)
    yield aten._grouped_mm, x(2, 4, 4), x(4, 8), ends(4, 8)
    yield aten._grouped_mm, x(2, 4, 4), x(2, 4, 4)
    yield aten._trilinear, x(2, 3), x(4, 3, 2), x(2, 2), [1, 3], [0], [1, 2], [2, 3]
    yield aten._int_mm, *(torch.randint(-128, 128, (3, 3), dtype=torch.int8) for _ in range(2))
    yield aten.conv_tbc, x(4, 2, 3), x(3, 3, 2), x(2), 1


def numbers_first() -> Iterator[Sample]:
    for op in [aten.add.Tensor, aten.sub.Tensor, aten.mul.Tensor, aten.div.Tensor]:
        yield op, 1.5, x(3)
    yield aten.sub.Tensor, 1, torch.tensor([3, 0, -2])
    yield lambda y: aten.sub.Tensor(2, y, alpha=3), x(3)


def layers() -> Iterator[Sample]:
    for dim, sizes in [(0, (2, 1, 1)), (2, (1, 1, 4)), (-1, ())]:
        yield aten._weight_norm, x(2, 3, 4), x(*sizes), dim
    yield aten.norm_except_dim, x(2, 3), 1, 1
    yield aten._prelu_kernel, x(2, 3), x(1, 3)
    yield lambda a, b: nn.utils.rnn.pad_sequence([a, b], padding_value=2), x(1, 2), x(3, 2)
    yield lambda a, b: nn.utils.rnn.pad_sequence([a, b], True, padding_side="left"), x(1), x(3)
    yield torch.where, torch.tensor([[True, False], [True, True]])
    yield (lambda: aten.range.step(1, 4, 1.5, device=torch.device("cpu")),)


def encoders() -> Iterator[Sample]:
    attention = [torch.randn(sizes) for sizes in [(12, 4), (12,), (4, 4), (4,)]]
    rest = [torch.randn(sizes) for sizes in [(4,)] * 4 + [(3, 4), (3,), (4, 3), (4,)]]
    padding = torch.tensor([[False, False, True], [False] * 3])
    causal = torch.ones(2, 2, 3, 3, dtype=torch.bool).triu(1)
    for flag, mask in [(False, (padding, 1)), (True, (causal, 2))]:
        start = aten._transformer_encoder_layer_fwd, torch.randn(2, 3, 4), 4, 2
        yield *start, *attention, flag, flag, 1e-5, *rest, *mask


def quantisation() -> Iterator[Sample]:
    scales, zeros = torch.tensor([0.1, 0.3]), ends(2, 0)
    yield aten.fake_quantize_per_tensor_affine, x(8), 0.2, 3, 0, 7
    yield aten.fake_quantize_per_tensor_affine, x(8), scales[:1], zeros[:1], 0, 7
    yield aten.fake_quantize_per_channel_affine, x(2, 4), scales, zeros, 0, -4, 3
    steps, limits = torch.tensor([[-8, 0], [3, 7]], dtype=torch.int8), (-8, 7, torch.int8)
    yield quantized.quantize_per_tensor, torch.randn(8), 0.1, 2, *limits
    yield quantized.dequantize_per_tensor, steps, 0.1, 2, *limits
    yield quantized.quantize_per_channel, torch.randn(3, 2), scales, zeros, 1, *limits
    yield quantized.dequantize_per_channel, steps, scales, None, 0, *limits


def detection() -> Iterator[Sample]:
    regions = torch.tensor([[1, 0.4, 1.2, 8.6, 7], [0, -4, 2, 3, 14], [1, 2, 2, 2.2, 2.4]])
    for ratio, aligned in [(2, False), (-1, True)]:
        yield torch.ops.torchvision.roi_align, x(2, 2, 4, 5), regions, 0.5, 2, 3, ratio, aligned
    boxes = torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 3], [0, 1, 2, 4], [5, 5, 6, 6]])
    yield vision.nms, boxes, torch.tensor([0.9, 0.8, 0.7, 0.95]), 0.4
    tensors = x(1, 4, 3, 4), x(2, 2, 2, 1), x(1, 8, 2, 2), x(1, 4, 2, 2), x(2)
    yield torch.ops.torchvision.deform_conv2d, *tensors, 2, 2, 1, 0, 2, 1, 2, 2, True


def primitives() -> Iterator[Sample]:
    y = torch.randn(2, 6)
    yield prims.broadcast_in_dim, y, [3, 2, 2, 6], [1, 3]
    yield prims.split_dim, y, 1, 3
    yield prims.collapse_view, y, 0, 1
    yield prims.sum, y, [1]
    yield prims.var, y, [1], 0
    yield prims.div, torch.tensor([7, -7]), torch.tensor([2, 2])
    yield prims.convert_element_type, y, torch.int64
    yield (
        lambda: prims.iota(
            3, start=5, step=-2, dtype=torch.long, device=y.device, requires_grad=False
        ),
    )


def own_cases() -> Iterator[str]:
    for group in [products, numbers_first, layers, encoders, quantisation, detection, primitives]:
        torch.manual_seed(0)
        for function, *args in group():
            entry = OpInfo(
                group.__name__,
                op=lambda _, *args, f=function: f(*args),
                dtypes=set(SETTINGS.dtypes),
            )
            sample, tolerances = SampleInput(None, args=tuple(args)), Tolerances(entry, torch.float)
            case = answer(entry, sample, Exported({}), tolerances, SETTINGS)
            assert case and "out" in case, (function, case)
            yield line(entry, case)


class Form:
    """An entry of `op_db` with another function."""

    def __init__(self, entry: Any, label: str, function: Callable[..., Any]) -> None:
        self.name, self.full_name, self.function = (
            entry.name,
            f"{entry.full_name} {label}",
            function,
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def forms(entry: Any) -> Iterator[tuple[Form, bool]]:
    yield Form(entry, "by name", entry), False
    yield Form(entry, "decomposed", entry), True
    for each in [entry, *entry.aliases]:
        if each is not entry:
            yield Form(entry, f"as {each.name}", each.op), False
        if (change := each.inplace_variant) and entry.name not in INVARIANTS:

            def in_place(first: Tensor, *args: Any, change: Any = change, **kwargs: Any) -> Any:
                return change(first.clone(), *args, **kwargs)

            yield Form(entry, f"as {each.name}_", in_place), False


def op_db_cases(count: int) -> Iterator[str]:
    from torch.testing._internal.common_methods_invocations import op_db

    table = dict(torch.export.default_decompositions().items())
    for entry in op_db:
        supported = entry.supported_dtypes("cpu")
        for dtype in [dtype for dtype in [torch.float32, torch.int64] if dtype in supported][:1]:
            samples = list(itertools.islice(draw(entry, dtype, 0), 60))
            samples = samples[:: -max(1, len(samples) // count)][:count]
            for (form, decomposed), sample in itertools.product(forms(entry), samples):
                trace = Exported(table if decomposed else {})
                # Not every sample suits every form.
                with contextlib.suppress(Exception):
                    case = answer(form, sample, trace, Tolerances(entry, dtype), SETTINGS)
                    if case and "out" in case:
                        yield line(form, case)


def parameters() -> Iterator[tuple[str, str]]:
    """The names in each schema, but for the kinds of op that no forward pass here can have."""
    absent = "_foreach|sparse|nested|mkldnn|miopen|_mps|[._](dim)?name"
    for full in sorted(torch._C._dispatch_get_all_op_names()):
        name, _, overload = full.partition(".")
        schema = torch._C._get_schema(name, overload)
        is_absent = re.search(absent, full) or any(each.is_out for each in schema.arguments)
        if name.partition("::")[0] in SPACES and not is_absent:
            names = " ".join(each.name for each in schema.arguments)
            yield full.replace("::", ".").removeprefix("aten."), names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--op-db", type=int, metavar="SAMPLES", help="how many of each entry")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    with args.out.open("w") as out:
        header = {"recording": "opinfo", "torch": torch.__version__}
        print(json.dumps(header | {"schemas": dict(parameters())}, separators=(",", ":")), file=out)
        for case in op_db_cases(args.op_db) if args.op_db else own_cases():
            print(case, file=out)


if __name__ == "__main__":
    main()
