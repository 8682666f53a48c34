"""PyTorch's side of the rows that train or decode. models.rs runs our examples for the same."""

import statistics
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import torch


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


def train(flags: list[str], device: str) -> float:
    """The microseconds of the median step of twin.py's model. A GPU has the fused AdamW."""
    twin, is_graph = import_module("twin"), "--graph" in flags
    args = twin.flags(["--text=", *(flag for flag in flags if flag != "--graph")])
    model = twin.Gpt(args).to(device)
    rows = torch.randint(256, (args.batch, args.context + 1), device=device)
    optimiser = torch.optim.AdamW(model.parameters(), fused=device == "cuda", capturable=is_graph)

    def learn() -> torch.Tensor:
        optimiser.zero_grad()
        with torch.autocast(device, torch.bfloat16, args.autocast, cache_enabled=not is_graph):
            loss = model(rows[:, :-1], rows[:, 1:])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), args.clip)
        optimiser.step()
        return loss.detach()

    step, times = graphed(learn) if is_graph else learn, []
    for _ in range(args.steps):
        start = time.perf_counter()
        step().item()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def llama(folder: Path, batch: int, tokens: int, dtype: torch.dtype) -> float:
    """The microseconds of a greedy token of transformers, on the sizes of SmolLM 135M."""
    compare, transformers = import_module("compare"), import_module("transformers")
    if not folder.exists():
        config = transformers.LlamaConfig(
            vocab_size=49152,
            hidden_size=576,
            intermediate_size=1536,
            num_hidden_layers=30,
            num_attention_heads=9,
            num_key_value_heads=3,
            tie_word_embeddings=True,
            eos_token_id=None,
        )
        transformers.LlamaForCausalLM(config).save_pretrained(folder)
    model = transformers.LlamaForCausalLM.from_pretrained(folder, dtype=dtype)
    prompts, clock = torch.tensor([compare.PROMPT] * batch), compare.Clock()
    mask = torch.ones_like(prompts)
    model.generate(prompts, attention_mask=mask, max_new_tokens=tokens, streamer=clock)
    return clock.microseconds()
