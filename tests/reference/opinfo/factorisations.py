"""What each factorisation must satisfy, since its signs and its order are free."""

from collections.abc import Callable
from typing import Any

INVARIANTS: dict[str, Callable[[Any, Any], Any]] = {}
