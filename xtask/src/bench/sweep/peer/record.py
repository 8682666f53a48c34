"""Writes down the ATen calls that some code makes, in the form that program.rs reads."""

from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

FORMATS = (torch.contiguous_format, torch.channels_last)


class Recorder(TorchDispatchMode):
    """Use it in inference mode, where it sees an op such as `linear` before that is taken apart."""

    def __init__(self) -> None:
        super().__init__()
        self.steps: list[dict[str, object]] = []
        #: Every result, in order. They are kept so that no address comes up twice.
        self.results: list[object] = []

    def place(self, tensor: Tensor) -> int:
        return max(at for at, result in enumerate(self.results) if result is tensor)

    def argument(self, value: object) -> object:
        match value:
            case Tensor():
                return {"result": self.place(value)}
            case list() | tuple():
                return {"list": [self.argument(item) for item in value]}
            case torch.dtype():
                return {"dtype": str(value).removeprefix("torch.")}
            case torch.device():
                return "device"
            case torch.memory_format() if value in FORMATS:
                return {"channels_last": value == torch.channels_last}
            case None | torch.layout() | torch.memory_format():
                return "none"
        return {type(value).__name__: value}

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        keywords = {name: self.argument(value) for name, value in (kwargs or {}).items()}
        positional = [self.argument(value) for value in args]
        self.steps.append({"op": str(op), "positional": positional, "keywords": keywords})
        result = op(*args, **(kwargs or {}))
        self.results += pytree.tree_leaves(result)
        return result
