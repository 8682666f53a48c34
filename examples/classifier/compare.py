"""Fine-tune what export.py wrote with the classifier example and with PyTorch, and compare the two.

    python compare.py target/release/classifier DIR

The exit status is 1 if a step's loss differs by more than 1e-4, or if the weights that the example
wrote do not load into PyTorch and give the held-out loss of PyTorch's own result.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch.utils.data import DataLoader
from transformers import AutoModelForSequenceClassification


def train(model: Any, data: dict[str, Any], args: argparse.Namespace) -> list[float]:
    optimiser = torch.optim.AdamW(model.train().parameters(), lr=args.lr)
    everything: Any = torch.arange(len(data["labels"]))
    torch.manual_seed(args.seed)
    losses: list[float] = []
    while True:
        for rows in DataLoader(everything, batch_size=args.batch, shuffle=True):
            loss = model(**{name: x[rows] for name, x in data.items()}).loss
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            losses.append(loss.item())
            if len(losses) == args.steps:
                return losses


def evaluate(title: str, model: Any, data: dict[str, Any]) -> float:
    with torch.no_grad():
        result = model.eval()(**data)
    accuracy = (result.logits.argmax(1) == data["labels"]).float().mean()
    print(f"{title}: held-out loss {result.loss:.6f}, accuracy {accuracy:.1%}")
    return result.loss.item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the built classifier example")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--lr", type=float, default=1e-4)
    args = parser.parse_args()

    flags = [f"--{name}={vars(args)[name]}" for name in ["device", "seed", "steps", "batch", "lr"]]
    command = [args.binary, args.folder, *flags]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    ours = [float(line.split()[1]) for line in lines.splitlines()]

    def tensors(name: str) -> dict[str, Any]:
        return load_file(args.folder / f"{name}.safetensors", device=args.device)

    model = AutoModelForSequenceClassification.from_pretrained(args.folder / "initial")
    evaluate("before", model.to(args.device), tensors("test"))
    theirs = train(model, tensors("train"), args)
    expected = evaluate("tuned in PyTorch", model, tensors("test"))
    model.load_state_dict(tensors("tuned"))
    found = evaluate("tuned in Rust", model, tensors("test"))

    gap = max(abs(a - b) for a, b in zip(ours, theirs, strict=True))
    print(f"losses from {ours[0]:.4f} to {ours[-1]:.4f}, at most {gap:.1e} apart")
    sys.exit(not (gap <= 1e-4 and abs(found - expected) <= 1e-4))


if __name__ == "__main__":
    main()
