"""Fine-tune a GPT-2 with the finetune example and with transformers, and compare the two.

    python compare.py target/release/finetune --model distilbert/distilgpt2

The exit status is 1 if a step's loss differs by more than 1e-4, or if the folder that the example
wrote does not load into transformers and give the loss of transformers' own result.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader
from transformers import AutoModelForCausalLM, AutoTokenizer

CONTEXT = 64


def train(model: Any, rows: Any, args: argparse.Namespace) -> list[float]:
    optimiser = torch.optim.AdamW(model.train().parameters(), lr=5e-5)
    torch.manual_seed(args.seed)
    losses: list[float] = []
    while True:
        for ids in DataLoader(rows, batch_size=2, shuffle=True):
            optimiser.zero_grad()
            loss = model(ids.to(args.device), labels=ids.to(args.device)).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            losses.append(loss.item())
            if len(losses) == args.steps:
                return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the built finetune example")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--text", default=str(Path(__file__).parents[2] / "README.md"))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=20)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        flags = [f"--{name}={value}" for name, value in vars(args).items() if name != "binary"]
        command = [args.binary, *flags, "--out", folder]
        lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        tuned, report = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
        ids = torch.tensor(
            AutoTokenizer.from_pretrained(folder)(Path(args.text).read_text()).input_ids
        )
    ours = [float(line.split()[1]) for line in lines.splitlines()]

    rows = ids[: len(ids) // CONTEXT * CONTEXT].view(-1, CONTEXT)
    model = AutoModelForCausalLM.from_pretrained(args.model).to(args.device)
    gap = max(abs(a - b) for a, b in zip(ours, train(model, rows, args), strict=True))
    after = [each.cpu().eval()(rows[:2], labels=rows[:2]).loss.item() for each in [tuned, model]]
    print(f"losses from {ours[0]:.4f} to {ours[-1]:.4f}, at most {gap:.1e} apart")
    print(f"the saved model's loss is {after[0]:.6f}, and that of transformers' own {after[1]:.6f}")
    sys.exit(gap > 1e-4 or abs(after[0] - after[1]) > 1e-4 or any(report.values()))


if __name__ == "__main__":
    main()
