"""Llama's decoding step as fast as PyTorch runs it: compiled, and replayed as one CUDA graph."""

from importlib import import_module
from pathlib import Path

import torch
import torch.nn.functional as F

# SmolLM 135M and Llama 3.2 1B by width: the inner width, heads, heads of keys and vocabulary.
SIZES = {576: (1536, 9, 3, 49152), 2048: (8192, 32, 8, 128256)}
THETA = 1e5


def save_model(folder: Path, width: int, layers: int, device: str, dtype: torch.dtype) -> None:
    """A checkpoint with random weights, unless the folder has one."""
    if folder.exists():
        return
    transformers, (inner, heads, key_heads, vocabulary) = (
        import_module("transformers"),
        SIZES[width],
    )
    config = transformers.LlamaConfig(
        vocab_size=vocabulary,
        hidden_size=width,
        intermediate_size=inner,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=key_heads,
        rope_theta=THETA,
        tie_word_embeddings=True,
        eos_token_id=None,
    )
    with torch.device(device):
        transformers.LlamaForCausalLM(config).to(dtype).save_pretrained(folder)


class Decoder:
    """A static cache, fused attention and a greedy token, with nothing read by the host."""

    def __init__(self, weights: dict[str, torch.Tensor], context: int) -> None:
        self.weights = {name.removeprefix("model."): weight for name, weight in weights.items()}
        self.table = self.weights["embed_tokens.weight"]
        _, heads, key_heads, _ = SIZES[self.table.shape[1]]
        self.size = self.table.shape[1] // heads
        layers = sum(name.endswith("q_proj.weight") for name in weights)
        shape = (1, key_heads, context, self.size)
        self.caches = [[self.table.new_zeros(shape) for _ in "kv"] for _ in range(layers)]
        self.places = torch.arange(context, device="cuda")
        exponents = torch.arange(0, self.size, 2, device="cuda") / self.size
        angles = (self.places[:, None] * THETA**-exponents).repeat(1, 2)
        self.cos, self.sin = angles.cos().to(self.table), angles.sin().to(self.table)
        self.token, self.position = self.places[:1].clone(), self.places[:1].clone()

    def norm(self, name: str, x: torch.Tensor) -> torch.Tensor:
        return F.rms_norm(x, x.shape[-1:], self.weights[f"{name}.weight"])

    def linear(self, name: str, x: torch.Tensor) -> torch.Tensor:
        return F.linear(x, self.weights[f"{name}_proj.weight"])

    def rotate(self, x: torch.Tensor) -> torch.Tensor:
        first, second = x.chunk(2, -1)
        return (
            x * self.cos[self.position] + torch.cat([-second, first], -1) * self.sin[self.position]
        )

    def step(self) -> None:
        x, visible = self.table[self.token], (self.places <= self.position)[None]
        for layer, (keys, values) in enumerate(self.caches):
            attention, mlp = f"layers.{layer}.self_attn", f"layers.{layer}.mlp"
            y = self.norm(f"layers.{layer}.input_layernorm", x)
            q, k, v = (self.linear(f"{attention}.{n}", y).view(1, -1, 1, self.size) for n in "qkv")
            keys.index_copy_(2, self.position, self.rotate(k))
            values.index_copy_(2, self.position, v)
            q = self.rotate(q)
            y = F.scaled_dot_product_attention(q, keys, values, visible, enable_gqa=True)
            x = x + self.linear(f"{attention}.o", y.view(1, -1))
            y = self.norm(f"layers.{layer}.post_attention_layernorm", x)
            y = F.silu(self.linear(f"{mlp}.gate", y)) * self.linear(f"{mlp}.up", y)
            x = x + self.linear(f"{mlp}.down", y)
        self.token.copy_(F.linear(self.norm("norm", x), self.table).argmax(-1))
        self.position += 1


@torch.no_grad()
def microseconds_per_token(folder: Path, context: int) -> float:
    compiled = import_module("compiled")
    decoder = Decoder(compiled.load_file(folder / "model.safetensors", "cuda"), context)
    return compiled.replayed(torch.compile(decoder.step), decoder.position, context)
