"""Trains a small GPT on the bytes of a text. The `train` example gives the same losses.

    twin.py --text FILE [--seed N] [--steps N] [--device cpu|cuda] [--losses] ...

With --losses, standard output has one line for each step: its number, from 0, and its loss.
Weights and batches are drawn on the CPU, and dropout on the device.
"""

import argparse
import math
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn


class Block(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = (
            self.qkv(self.attention_norm(x))
            .unflatten(-1, (3, self.heads, -1))
            .permute(2, 0, 3, 1, 4)
        )
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.dropout(self.out(mixed.transpose(1, 2).flatten(2)))
        return x + self.dropout(self.down(F.gelu(self.up(self.mlp_norm(x)), approximate="tanh")))


class Gpt(nn.Module):
    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__()
        self.tokens = nn.Embedding(args.vocabulary, args.width)
        self.positions = nn.Embedding(args.context, args.width)
        self.blocks = nn.Sequential(
            *(Block(args.width, args.heads, args.dropout) for _ in range(args.layers))
        )
        self.norm = nn.LayerNorm(args.width)
        nn.init.normal_(self.tokens.weight, std=0.02)
        nn.init.normal_(self.positions.weight, std=0.02)

    def forward(self, ids: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        x = self.norm(self.blocks(self.tokens(ids) + self.positions.weight))
        return F.cross_entropy(F.linear(x, self.tokens.weight).flatten(0, 1), targets.flatten())


def flags(words: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", type=Path, required=True)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--autocast", action="store_true", help="compute in bfloat16")
    parser.add_argument("--losses", action="store_true")
    numbers = {
        "seed": 0, "steps": 200, "batch": 16, "context": 64, "vocabulary": 256, "layers": 2,
        "width": 128, "heads": 4, "dropout": 0.1, "lr": 1e-3, "warmup": 10, "weight-decay": 0.1,
        "clip": 1.0,
    }  # fmt: skip
    for name, default in numbers.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    return parser.parse_args(words)


def train(model: Gpt, args: argparse.Namespace) -> None:
    text = torch.tensor(list(args.text.read_bytes()))
    groups = [
        {
            "params": [p for p in model.parameters() if p.dim() > 1],
            "weight_decay": args.weight_decay,
        },
        {"params": [p for p in model.parameters() if p.dim() == 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, lr=args.lr, betas=(0.9, 0.95))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser,
        lambda step: min(
            (step + 1) / args.warmup, 0.55 + 0.45 * math.cos(math.pi * step / args.steps)
        ),
    )
    batches = torch.Generator().manual_seed(args.seed)
    for step in range(args.steps):
        starts = torch.randint(len(text) - args.context, (args.batch, 1), generator=batches)
        rows = text[starts + torch.arange(args.context + 1)].to(args.device)
        optimiser.zero_grad()
        with torch.autocast(args.device, torch.bfloat16, enabled=args.autocast):
            loss = model(rows[:, :-1], rows[:, 1:])
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), args.clip)
        optimiser.step()
        schedule.step()
        if args.losses or step == args.steps - 1:
            print(step, f"{loss.item():.6f}", flush=True)


if __name__ == "__main__":
    arguments = flags()
    torch.manual_seed(arguments.seed)
    train(Gpt(arguments).to(arguments.device), arguments)
