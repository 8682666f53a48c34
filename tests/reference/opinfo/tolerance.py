"""How far from PyTorch's answer a result may be. `docs/conformance.md` gives the reasons."""

from typing import Any

import torch
from torch.testing._comparison import default_tolerances
from torch.testing._internal.common_device_type import precisionOverride, toleranceOverride
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, DecorateInfo, UnaryUfuncInfo

# The suites that compare an eager op with a reference. `None` stands for every suite.
SUITES = {None, "TestCommon", "TestUnaryUfuncs", "TestBinaryUfuncs", "TestReductions"}
# What `test_compare_cpu` allows between two of PyTorch's own devices.
BETWEEN_DEVICES = 1e-3


class Tolerances:
    """Those of one entry's samples in one dtype."""

    def __init__(self, entry: Any, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self.elementwise = isinstance(entry, UnaryUfuncInfo | BinaryUfuncInfo)
        self.overrides: list[tuple[float, float]] = []
        for item in entry.decorators:
            info = item if isinstance(item, DecorateInfo) else DecorateInfo(item)
            on_device = info.device_type in (None, "cpu", "cuda")
            if info.active_if and on_device and info.cls_name in SUITES:
                for decorator in info.decorators if dtype in (info.dtypes or [dtype]) else []:
                    if isinstance(decorator, toleranceOverride) and dtype in decorator.d:
                        self.overrides.append((decorator.d[dtype].rtol, decorator.d[dtype].atol))
                    elif isinstance(decorator, precisionOverride) and dtype in decorator.d:
                        self.overrides.append((0, decorator.d[dtype]))

    def of(self, answer: torch.Tensor, wide: torch.Tensor, gradient: bool) -> list[float]:
        """The relative and the absolute tolerance, given the answer in float64 too."""
        # A wide result of narrow inputs, or a gradient through a narrow result, is no finer.
        dtypes = [answer.dtype, self.dtype] if gradient else [answer.dtype]
        default = default_tolerances(*dtypes)
        relative, absolute = map(max, zip(default, *self.overrides, strict=True))
        size, own_error = greatest(answer), greatest(answer.to(wide.dtype) - wide)
        if gradient:
            absolute += default[0] * max(size, 1)
        if not self.elementwise and default[0] < BETWEEN_DEVICES:
            absolute += min(default[0] * size + 4 * own_error, BETWEEN_DEVICES * (1 + size))
        elif not self.elementwise:
            absolute += min(own_error, default[0] * size)
        return [relative, float(f"{absolute:.3g}")]


def greatest(tensor: torch.Tensor) -> float:
    """The greatest finite magnitude."""
    wide = tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)
    return float(wide.abs().nan_to_num(0, 0, 0).max()) if tensor.numel() else 0
