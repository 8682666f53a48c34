"""The network of src/model.rs and src/rope.rs in plain PyTorch. check_twin.py runs it."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Llama(nn.Module):
    def __init__(self, c: Any, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.embed_tokens = nn.Embedding(c.vocabulary, c.width)
        self.rope = Rope(c.rope)
        self.layers = nn.ModuleList(Block(c, i) for i in range(c.layers))
        self.norm = nn.RMSNorm(c.width, c.eps)
        self.lm_head = nn.Linear(c.width, c.vocabulary, bias=False)
        if c.tied:
            self.lm_head.weight = self.embed_tokens.weight
            weights = {"lm_head.weight": weights["model.embed_tokens.weight"], **weights}
        self.load_state_dict({name.removeprefix("model."): w for name, w in weights.items()})

    def forward(self, input: Any, cache: list[Tensor]) -> Tensor:
        x = self.embed_tokens(input.tokens)
        rotation = self.rope(input.positions, x.dtype)
        for block, block_cache in zip(self.layers, cache, strict=True):
            x = block(x, input, rotation, block_cache)
        return self.lm_head(self.norm(x[:, -1]))


class Block(nn.Module):
    def __init__(self, c: Any, i: int) -> None:
        super().__init__()
        self.input_layernorm = nn.RMSNorm(c.width, c.eps)
        self.self_attn = Attention(c, i)
        self.post_attention_layernorm = nn.RMSNorm(c.width, c.eps)
        self.mlp = Mlp(c)

    def forward(self, x: Tensor, input: Any, rotation: list[Tensor], cache: Tensor) -> Tensor:
        x = x + self.self_attn(self.input_layernorm(x), input, rotation, cache)
        return x + self.mlp(self.post_attention_layernorm(x))


class Attention(nn.Module):
    def __init__(self, c: Any, i: int) -> None:
        super().__init__()
        queries, keys = c.heads * c.head_size, c.key_heads * c.head_size
        self.sliding = c.sliding[i]
        self.q_proj = nn.Linear(c.width, queries, c.qkv_bias)
        self.k_proj = nn.Linear(c.width, keys, c.qkv_bias)
        self.v_proj = nn.Linear(c.width, keys, c.qkv_bias)
        self.o_proj = nn.Linear(queries, c.width, c.out_bias)

    def forward(self, x: Tensor, input: Any, rotation: list[Tensor], cache: Tensor) -> Tensor:
        sizes = (*x.shape[:2], -1, cache.shape[-1])
        q = rotate(self.q_proj(x).view(sizes).transpose(1, 2), *rotation)
        k = rotate(self.k_proj(x).view(sizes).transpose(1, 2), *rotation)
        v = self.v_proj(x).view(sizes).transpose(1, 2)
        cache.index_copy_(3, input.slots, torch.stack([k, v]))
        mask = input.sliding_mask if self.sliding else input.mask
        y = F.scaled_dot_product_attention(q, cache[0], cache[1], mask, enable_gqa=True)
        return self.o_proj(y.transpose(1, 2).flatten(2))


class Mlp(nn.Module):
    def __init__(self, c: Any) -> None:
        super().__init__()
        self.activation = c.activation
        self.gate_proj = nn.Linear(c.width, c.inner, c.mlp_bias)
        self.up_proj = nn.Linear(c.width, c.inner, c.mlp_bias)
        self.down_proj = nn.Linear(c.inner, c.width, c.mlp_bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.down_proj(self.activation(self.gate_proj(x)) * self.up_proj(x))


class Rope(nn.Module):
    def __init__(self, c: Any) -> None:
        super().__init__()
        self.config = c
        i = torch.arange(c.pairs)
        plain = c.theta ** (-i / c.pairs)
        frequencies = plain
        if c.scaling == "linear":
            frequencies = plain / c.factor
        elif c.scaling == "llama3":
            share = (c.high - plain * c.context / math.tau) / (c.high - c.low)
            frequencies = plain.lerp(plain / c.factor, share.clamp(0, 1))
        elif c.scaling == "yarn":
            share = (i - c.first) / (c.last - c.first)
            frequencies = plain.lerp(plain / c.factor, share.clamp(0, 1))
        elif c.scaling == "longrope":
            frequencies = plain / torch.tensor(c.short)
            self.long = nn.Buffer(plain / torch.tensor(c.long), persistent=False)
        self.frequencies = nn.Buffer(frequencies, persistent=False)
        self.exponents = nn.Buffer(i / (1 - c.pairs), persistent=False)

    def forward(self, positions: Tensor, dtype: torch.dtype) -> list[Tensor]:
        c = self.config
        frequencies: Tensor = self.frequencies
        excess = (positions.max() + 1 - c.context).clamp(min=0)
        if c.scaling == "longrope":
            frequencies = torch.where(excess > 0, self.long, frequencies)
        elif c.scaling == "dynamic":
            frequencies = frequencies * (excess * c.factor / c.context + 1) ** self.exponents
        angles = positions[:, None, :, None] * frequencies
        angles = torch.cat([-angles, angles], -1)
        return [(x * c.amplitude).to(dtype) for x in (angles.cos(), angles.sin())]


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return x * cos + x.roll(x.shape[-1] // 2, -1) * sin
