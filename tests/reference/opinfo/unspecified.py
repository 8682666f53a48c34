"""What must hold of the results that PyTorch leaves partly unspecified."""

from collections.abc import Callable
from typing import Any

UNINITIALISED = "empty empty_like empty_permuted empty_strided new_empty new_empty_strided"


def zeroed(sample: Any, result: Any) -> Any:
    return result.zero_()


INVARIANTS: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(UNINITIALISED.split(), zeroed),
}
