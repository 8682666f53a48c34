"""PyTorch's side of the rows that train or decode. models.rs runs our examples for the same."""

import statistics
import time
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path

import torch

GRAPHS = ["--graph", "--compile"]


def graphed(step: Callable[[], torch.Tensor]) -> Callable[[], torch.Tensor]:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step()

    def replay() -> torch.Tensor:
        graph.replay()
        return loss

    return replay


def learner(flags: list[str], device: str) -> Callable[[], torch.Tensor]:
    """A step of twin.py's model. A GPU has the fused AdamW."""
    twin, is_graph = import_module("twin"), any(flag in GRAPHS for flag in flags)
    args = twin.flags(["--text=", *(flag for flag in flags if flag not in GRAPHS)])
    model = twin.Gpt(args).to(device)
    forward = torch.compile(model, dynamic=False) if "--compile" in flags else model
    rows = torch.randint(256, (args.batch, args.context + 1), device=device)
    optimiser = torch.optim.AdamW(model.parameters(), fused=device == "cuda", capturable=is_graph)

    def learn() -> torch.Tensor:
        optimiser.zero_grad()
        with torch.autocast(device, torch.bfloat16, args.autocast, cache_enabled=not is_graph):
            loss = forward(rows[:, :-1], rows[:, 1:])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), args.clip)
        optimiser.step()
        return loss.detach()

    return learn


@cache
def cost_of_compiling(flags: tuple[str, ...]) -> list[float]:
    """The seconds of a first compiled step, and the peak MiB of later ones."""
    learn, start = learner(list(flags), "cuda"), time.perf_counter()
    learn().item()
    seconds = time.perf_counter() - start
    torch.cuda.reset_peak_memory_stats()
    for _ in range(3):
        learn().item()
    return [seconds, torch.cuda.max_memory_allocated() >> 20]


def train(flags: list[str], device: str) -> float:
    """The microseconds of the median step."""
    if "--compile" in flags:
        cost_of_compiling(tuple(flags))
    learn, times = learner(flags, device), []
    step = graphed(learn) if any(flag in GRAPHS for flag in flags) else learn
    [steps] = (int(flag.removeprefix("--steps=")) for flag in flags if flag.startswith("--steps="))
    for _ in range(steps):
        start = time.perf_counter()
        step().item()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def llama(folder: Path, batch: int, tokens: int, dtype: torch.dtype) -> float:
    """The microseconds of a greedy token of transformers, on the sizes of SmolLM 135M."""
    compare, transformers = import_module("compare"), import_module("transformers")
    import_module("llama").save_model(folder, 576, 30, "cpu", torch.float32)
    model = transformers.LlamaForCausalLM.from_pretrained(folder, dtype=dtype)
    prompts, clock = torch.tensor([compare.PROMPT] * batch), compare.Clock()
    mask = torch.ones_like(prompts)
    model.generate(prompts, attention_mask=mask, max_new_tokens=tokens, streamer=clock)
    return clock.microseconds()
