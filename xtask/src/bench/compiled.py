"""GPT-2's decoding step as fast as PyTorch runs it: compiled, and replayed as one CUDA graph."""

import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file

HEAD_WIDTH = 64


class Decoder:
    """A static cache, fused attention and top-k sampling, with nothing read by the host."""

    def __init__(self, folder: Path, device: str, dtype: torch.dtype, context: int) -> None:
        saved = load_file(folder / "model.safetensors", device)
        self.weights = {k.removeprefix("transformer."): v.to(dtype) for k, v in saved.items()}
        layers = sum(name.endswith("ln_1.weight") for name in self.weights)
        heads = self.weights["wte.weight"].shape[1] // HEAD_WIDTH
        shape = (1, heads, context, HEAD_WIDTH)
        self.caches = [
            [torch.zeros(shape, dtype=dtype, device=device) for _ in "kv"] for _ in range(layers)
        ]
        self.places = torch.arange(context, device=device).view(1, 1, 1, -1)
        self.token = torch.zeros(1, dtype=torch.long, device=device)
        self.position = torch.zeros_like(self.token)

    def norm(self, name: str, x: torch.Tensor) -> torch.Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return F.layer_norm(x, weight.shape, weight, bias)

    def linear(self, name: str, x: torch.Tensor) -> torch.Tensor:
        return torch.addmm(self.weights[f"{name}.bias"], x, self.weights[f"{name}.weight"])

    def logits(self) -> torch.Tensor:
        x = self.weights["wte.weight"][self.token] + self.weights["wpe.weight"][self.position]
        visible = self.places <= self.position
        for layer, (keys, values) in enumerate(self.caches):
            block = f"h.{layer}"
            qkv = self.linear(f"{block}.attn.c_attn", self.norm(f"{block}.ln_1", x))
            q, k, v = qkv.view(3, 1, -1, 1, HEAD_WIDTH)
            keys.index_copy_(2, self.position, k)
            values.index_copy_(2, self.position, v)
            mixed = F.scaled_dot_product_attention(q, keys, values, visible)
            x = x + self.linear(f"{block}.attn.c_proj", mixed.reshape(1, -1))
            wide = self.linear(f"{block}.mlp.c_fc", self.norm(f"{block}.ln_2", x))
            x = x + self.linear(f"{block}.mlp.c_proj", F.gelu(wide, approximate="tanh"))
        return F.linear(self.norm("ln_f", x), self.weights["wte.weight"])

    def step(self, logits: Callable[[], torch.Tensor], temperature: float, top_k: int) -> None:
        scores, tokens = (logits().float() / temperature).topk(top_k)
        self.token.copy_(tokens.gather(1, torch.multinomial(scores.softmax(1), 1)).view(1))
        self.position += 1


@torch.no_grad()
def microseconds_per_token(
    folder: Path, dtype: torch.dtype, context: int, temperature: float, top_k: int
) -> float:
    decoder = Decoder(folder, "cuda", dtype, context)
    logits = torch.compile(decoder.logits)
    return replayed(lambda: decoder.step(logits, temperature, top_k), decoder.position, context)


def replayed(step: Callable[[], None], position: torch.Tensor, context: int) -> float:
    """The mean time of a replay over the whole context, with no wait between tokens."""
    for _ in range(3):
        step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    times = []
    for _ in range(3):
        position.zero_()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(context):
            graph.replay()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / context * 1e6)
    return sorted(times)[1]
