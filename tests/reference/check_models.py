"""Checks the `aten` command on the models that `export_models.py` wrote to a folder.

It runs each forward and backward, and compares with PyTorch's answers. Errors are Euclidean norms.
An output agrees within 1e-4 of its norm, and a gradient within 2e-2 of its norm plus 1e-5 of the
largest gradient's norm. The table gives the worst error of each kind as a share of what is allowed.

With --time it instead times a call at batch 1, in turns with eager PyTorch. That is the graphed
call on a GPU. Both wait for the device after each call, and the best median of the rounds counts.
"""

import argparse
import functools
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

Arrays = dict[str, np.ndarray]


class Failure(Exception):
    """The command refused a model, or gave something other than PyTorch's answer."""


def part(model: Path, name: str) -> Path:
    return model.with_name(f"{model.stem.removesuffix('.decomposed')}.{name}.safetensors")


def aten(args: argparse.Namespace, verb: str, model: Path, **options: object) -> str:
    command = [str(args.aten), verb, str(model), f"--device={args.device}"]
    command += ["--compile"] * args.compile
    command += [f"--{key}" if x is True else f"--{key}={x}" for key, x in options.items()]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=args.timeout)
    except subprocess.TimeoutExpired:
        raise Failure(f"no answer in {args.timeout} s") from None
    if done.returncode != 0:
        raise Failure(" ".join(done.stderr.split())[:400] or f"status {done.returncode}")
    return done.stdout


def norm(array: np.ndarray) -> float:
    """Of the finite elements."""
    return float(np.linalg.norm(array[np.isfinite(array)].astype(np.complex128)))


def worst(kind: str, got: Arrays, expected: Arrays, relative: float, floor: float) -> float:
    """The greatest error over its allowance. Integers, infinities and NaNs must be equal."""
    shares = {}
    for name, want in expected.items():
        have = got.get(name)
        if have is None or (have.dtype, have.shape) != (want.dtype, want.shape):
            found = "missing" if have is None else f"{have.dtype} {list(have.shape)}"
            raise Failure(f"{kind} {name} is {found}, not {want.dtype} {list(want.shape)}")
        close = np.isfinite(want) & np.isfinite(have) & (want.dtype.kind in "fc")
        if not np.array_equal(have[~close], want[~close], equal_nan=True):
            raise Failure(f"{kind} {name} differs where it must be equal")
        if close.any() and (error := norm(have[close] - want[close])):
            shares[name] = error / max(relative * norm(want) + floor, sys.float_info.min)
    if wrong := [name for name, share in shares.items() if share > 1]:
        name = max(wrong, key=shares.__getitem__)
        count = f"{len(wrong)} of {len(expected)} differ"
        raise Failure(f"{kind} {name} has {shares[name]:.3g} times the error allowed ({count})")
    return max(shares.values(), default=0.0)


def check(args: argparse.Namespace, model: Path) -> tuple[bool, str]:
    with tempfile.TemporaryDirectory() as scratch:
        ours = {name: Path(scratch, f"{name}.safetensors") for name in ["outputs", "gradients"]}
        given = {name: part(model, name) for name in ["inputs", "cotangents"]}
        start = time.perf_counter()
        try:
            aten(args, "run", model, **given, **ours)
            seconds = time.perf_counter() - start
            outputs, gradients = (load_file(part(model, name)) for name in ours)
            floor = 1e-5 * max(map(norm, gradients.values()), default=0.0)
            forward = worst("output", load_file(ours["outputs"]), outputs, 1e-4, 0.0)
            backward = worst("gradient", load_file(ours["gradients"]), gradients, 2e-2, floor)
        except Failure as failure:
            return False, f"FAILS: {failure}"
    return True, f"{forward:8.3f} {backward:9.3f} {seconds:7.1f}"


def check_all(args: argparse.Namespace, models: list[Path]) -> bool:
    print(f"{'':48} {'outputs':>8} {'gradients':>9} {'seconds':>7}")
    passed = 0
    with ThreadPoolExecutor(args.jobs) as pool:
        results = pool.map(functools.partial(check, args), models)
        for model, (agrees, text) in zip(models, results, strict=True):
            print(f"{model.stem:48} {text}", flush=True)
            passed += agrees
    print(f"{passed} of {len(models)} agree on {args.device}")
    return passed == len(models)


def median_us(call: Callable[[], object], seconds: float) -> float:
    for _ in range(2):
        call()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def race(args: argparse.Namespace, model: Path, scratch: Path) -> tuple[float, str]:
    """How many times as fast as PyTorch we are, and the line for it."""
    # These take seconds to import, and only timing needs them.
    import export_models
    import torch

    def bench(inputs: Arrays, top: int) -> Any:
        save_file(inputs, scratch)
        options = {"inputs": scratch, "seconds": args.seconds, "top": top, "json": True}
        return json.loads(aten(args, "bench", model, **options))

    inputs, notes = load_file(part(model, "inputs")), []
    try:
        ours = [bench(first := {key: x[:1] for key, x in inputs.items()}, args.top)]
        inputs = first
    except Failure:
        ours = [bench(inputs, args.top)]
        notes.append(f"at batch {len(inputs['0'])}, which the file fixes;")

    name = model.stem.removesuffix(".decomposed").replace("-", ":", 1)
    module = export_models.seeded(name)[0].to(args.device)
    tensors = tuple(torch.tensor(inputs[str(i)], device=args.device) for i in range(len(inputs)))

    def eager() -> None:
        module(tensors)
        if args.device != "cpu":
            torch.cuda.synchronize()

    with torch.inference_mode():
        theirs = [median_us(eager, args.seconds)]
        for _ in range(args.rounds - 1):
            ours.append(bench(inputs, 0))
            theirs.append(median_us(eager, args.seconds))

    plain = min(each["eager"]["median_us"] for each in ours)
    best = min((each["graphed"] or each["eager"])["median_us"] for each in ours)
    if args.device != "cpu" and not ours[0]["graphed"]:
        notes.append(f"NOT GRAPHED: {ours[0]['why_not_graphed']};")
    notes += [f"{op['op']} {op['time_us']:.0f}" for op in ours[0]["ops"][: args.top]]
    graphed = f"{best:.0f}" if ours[0]["graphed"] else "-"
    ratio = min(theirs) / best
    return ratio, f"{min(theirs):8.0f} {plain:8.0f} {graphed:>8} {ratio:6.2f}  {' '.join(notes)}"


def time_all(args: argparse.Namespace, models: list[Path]) -> bool:
    print(f"{'microseconds':38} {'PyTorch':>8} {'eager':>8} {'graphed':>8} {'ratio':>6}")
    ratios = []
    with tempfile.TemporaryDirectory() as scratch:
        for model in models:
            try:
                ratio, text = race(args, model, Path(scratch, "inputs.safetensors"))
                ratios.append(ratio)
            except (Failure, RuntimeError) as failure:
                text = f"FAILS: {failure}"
            print(f"{model.stem:38} {text}", flush=True)
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"{mean:.2f} times as fast as PyTorch, as the geometric mean of {len(ratios)}")
    return len(ratios) == len(models)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("aten", help="the path of the command")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--compile", action="store_true", help="check or time compiled graphs")
    parser.add_argument("--only", default="", help="a pattern to find in the files' names")
    parser.add_argument("--jobs", type=int, default=1, help="how many models to check at once")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for one command")
    parser.add_argument("--time", action="store_true", help="time those that are not decomposed")
    parser.add_argument("--seconds", type=float, default=0.2, help="for each side, in one round")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--top", type=int, default=0, help="name this many of our slowest ops")
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    models = sorted(path for path in args.folder.glob("*.pt2") if re.search(args.only, path.stem))
    if args.time:
        models = [path for path in models if not path.stem.endswith(".decomposed")]
    if not models:
        parser.error(f"found no model in {args.folder}")
    sys.exit(0 if (time_all if args.time else check_all)(args, models) else 1)


if __name__ == "__main__":
    main()
