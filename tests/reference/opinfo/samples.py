"""From an entry of `op_db` to its lines in the recording."""

import itertools
import json
import random
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

import numpy as np
import torch
from ops.case import Json
from torch.utils._pytree import tree_leaves

from . import factorisations, unspecified
from .case import Answers, Settings, describe_program
from .program import Slot, Trace, Unrecordable
from .tolerance import Tolerances

# For the entries with several right answers: from a sample and its result to what must hold of it.
INVARIANTS = factorisations.INVARIANTS | unspecified.INVARIANTS
# How many samples show that an op has no kernel for a dtype.
REFUSALS_OF_A_DTYPE = 2
# PyTorch's gradients of these are wrong. That of the first keeps what was overwritten. The second
# shares only a positive gradient among equal extremes, and only bfloat16 samples have such ties.
WRONG_GRADIENTS = {("as_strided_scatter", None), ("_segment_reduce", torch.bfloat16)}


def record_entry(entry: Any, settings: Settings) -> list[str]:
    seed = zlib.crc32(f"{settings.seed} {entry.full_name}".encode())
    supported = entry.supported_dtypes("cpu")
    dtypes = [dtype for dtype in settings.dtypes if dtype in supported]
    dtypes = dtypes or [dtype for dtype in [torch.complex64, torch.bool] if dtype in supported][:1]
    groups = [list(answers(entry, dtype, seed, settings)) for dtype in dtypes]
    if any(groups):
        groups.append(list(refusals(entry, seed, settings)))
    else:
        why = (
            "it makes no ATen call on the CPU" if dtypes else "PyTorch does not test it on the CPU"
        )
        groups = [[{"unrecorded": why}]]
    lines = [list(dict.fromkeys(line(entry, case) for case in group)) for group in groups]
    if settings.bytes_per_entry is not None:
        lines = [few(group, settings.bytes_per_entry // len(lines), seed) for group in lines]
    return list(itertools.chain(*lines))


def line(entry: Any, case: Json) -> str:
    return json.dumps({"entry": entry.full_name, **case}, separators=(",", ":"), allow_nan=False)


def few(lines: list[str], budget: int, seed: int) -> list[str]:
    """Random lines that fit the budget, or else the shortest that has some elements."""
    kept = []
    for text in random.Random(seed).sample(lines, len(lines)):
        if len(text) <= budget:
            kept.append(text)
            budget -= len(text)
    return kept or sorted(lines, key=lambda text: ('"data":""' in text, len(text)))[:1]


def draw(entry: Any, dtype: torch.dtype, seed: int) -> Generator[Any]:
    """The entry's samples. They are made one at a time, since some share their tensors."""
    differentiable = entry.supports_autograd and dtype in entry.supported_backward_dtypes("cpu")
    differentiable &= WRONG_GRADIENTS.isdisjoint({(entry.name, None), (entry.name, dtype)})
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    for sample in entry.sample_inputs("cpu", dtype, requires_grad=differentiable, set_seed=False):
        with torch.random.fork_rng([]):
            yield sample


def answers(entry: Any, dtype: torch.dtype, seed: int, settings: Settings) -> Iterator[Json]:
    tolerances = Tolerances(entry, dtype)
    for number, sample in enumerate(draw(entry, dtype, seed)):
        try:
            case = answer(entry, sample, Trace(seed + number), tolerances, settings)
        except Unrecordable as error:
            case = {"unrecorded": str(error)}
        if case:
            yield {"dtype": str(dtype).removeprefix("torch."), **case}


def answer(
    entry: Any, sample: Any, trace: Trace, tolerances: Tolerances, settings: Settings
) -> Json | None:
    def slots(values: Any) -> list[Slot]:
        return [trace.slot(x) for x in tree_leaves(values) if isinstance(x, torch.Tensor)]

    try:
        result = trace.of(lambda: entry(sample.input, *sample.args, **sample.kwargs))
    except (RuntimeError, IndexError, ValueError, AssertionError) as error:
        return refusal(trace, error)
    if not trace.program.calls:
        return None
    if invariants := INVARIANTS.get(entry.name):
        result = differentiated = trace.of(lambda: invariants(sample, result))
    else:
        differentiated = trace.of(lambda: sample.output_process_fn_grad(result))
    results, differentiated = slots(result), slots(differentiated)
    found = Answers(trace.program, tolerances, settings)
    case = describe_program(trace.program) | found.results(results)
    if any(each.like.requires_grad for each in trace.program.inputs):
        case |= found.gradients(differentiated, settings.second_order and entry.supports_gradgrad)
    return case


def refusals(entry: Any, seed: int, settings: Settings) -> Iterator[Json]:
    """The entry's own bad inputs, and samples of integers if no device of PyTorch's takes those."""
    samples: list[Any] = []
    if entry.error_inputs_func is not None:
        torch.default_generator.manual_seed(seed)
        samples += [bad.sample_input for bad in entry.error_inputs("cpu", set_seed=False)]
    supported = {*entry.supported_dtypes("cpu"), *entry.supported_dtypes("cuda")}
    if torch.int64 in settings.dtypes and torch.int64 not in supported:
        # Many entries cannot even make such samples.
        try:
            # Left open, it would restore the generator's state whenever Python collected it.
            with closing(draw(entry, torch.int64, seed)) as drawn:
                some = (x for x in drawn if has_elements(x.input))
                samples += list(itertools.islice(some, REFUSALS_OF_A_DTYPE))
        except (RuntimeError, AssertionError, TypeError, ValueError):
            pass
    # Our forms with a given output never resize it, so they have refusals of their own.
    for sample in [sample for sample in samples if "out" not in sample.kwargs]:
        trace = Trace(seed)
        try:
            trace.of(lambda: entry(sample.input, *sample.args, **sample.kwargs))  # noqa: B023
        except Unrecordable:
            pass
        except Exception as error:
            if case := refusal(trace, error):
                yield case


def has_elements(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.numel() > 0


def refusal(trace: Trace, error: Exception) -> Json | None:
    """Nothing, if it was Python code that refused, and not an ATen call."""
    message = str(error).partition("\n")[0][:160]
    return describe_program(trace.program) | {"error": message} if trace.refused else None
