"""Answers each line of JSON, which names a method of `Peer` and gives its arguments."""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor

from . import cases
from .case import Case
from .record import Recorder


class Peer:
    def __init__(self, device: str) -> None:
        self.device = device
        self.cases: list[Case] = []
        self.work: Callable[[], Tensor] = lambda: torch.empty(0)

    def draw(self, seed: int | None) -> list[dict[str, str]]:
        """Draws the cases of a seed, or with none takes the fixed ones."""
        self.cases = cases.fixed(self.device) if seed is None else cases.drawn(seed, self.device)
        return [{"name": case.name, "family": case.family} for case in self.cases]

    def describe(self, number: int) -> dict[str, object]:
        case, self.work = self.cases[number], lambda: torch.empty(0)
        torch.cuda.empty_cache()
        with torch.inference_mode(), Recorder() as recorder:
            inputs = [each.make() for each in case.inputs]
            trained = [recorder.place(tensor) for tensor in inputs[: case.gradients]]
            setup = len(recorder.steps)
            output = recorder.place(case.call(*inputs))
        steps = recorder.steps
        return {"setup": steps[:setup], "work": steps[setup:], "trained": trained, "output": output}

    def prepare(self, number: int, places: int) -> list[float | None] | None:
        """Makes a case the one to time, and gives some values of its first result."""
        case = self.cases[number]
        torch.manual_seed(0)
        inputs = [each.make() for each in case.inputs]
        trained = [tensor.requires_grad_() for tensor in inputs[: case.gradients]]
        self.work = lambda: case.call(*inputs)
        if trained:
            output = self.work()
            torch.manual_seed(2)
            plain = torch.randn(output.shape, dtype=output.dtype, device=self.device)
            cotangent = torch.empty_like(output).copy_(plain)
            self.work = lambda: torch.autograd.grad(case.call(*inputs), trained, cotangent)[0]
        torch.manual_seed(1)
        result = self.work().reshape(-1)
        count = min(len(result), places)
        at = [step * (len(result) - 1) // max(count - 1, 1) for step in range(count)]
        sample = result.double()[at]
        finite = [value if abs(value) < float("inf") else None for value in sample.tolist()]
        return finite if case.comparable else None

    def time(self, batches: int, micros: float) -> float:
        """As `Pace::median` does."""

        def batch(calls: int) -> float:
            start = time.perf_counter()
            for _ in range(calls):
                self.work()
            if self.device == "cuda":
                torch.cuda.synchronize()
            return (time.perf_counter() - start) * 1e6 / calls

        calls = 1
        for _ in range(3):
            calls = max(int(micros / batch(calls)), 1)
        return statistics.median(batch(calls) for _ in range(batches))


def main() -> None:
    torch.set_num_threads(int(sys.argv[1]))
    torch.backends.cudnn.allow_tf32 = False
    peer = Peer(sys.argv[2])
    # MKL writes its complaints to the standard output, so the answers go to a copy of that.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    print(json.dumps(f"PyTorch {torch.__version__}"), file=answers, flush=True)
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        try:
            answer = {"Ok": getattr(peer, method)(*arguments)}
        except RuntimeError as error:
            answer = {"Err": str(error).splitlines()[0]}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
