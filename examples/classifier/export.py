"""Export a text classifier and its data, for the classifier example to fine-tune.

    python export.py DIR [--model NAME] [--classes FILE FILE ...]

The model is a pretrained encoder with a new head. Each file is a class, and each of its lines is an
example. By default the task is to tell this project's prose from its code. DIR gets model.pt2,
train.safetensors and test.safetensors, and in `initial` the model as transformers saves it.
"""

import argparse
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoModelForSequenceClassification, AutoTokenizer

ROOT = Path(__file__).parents[2]
MAX_TOKENS = 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    texts = [ROOT / "ARCHITECTURE.md", ROOT / "xtask/src/tidy.rs"]
    parser.add_argument("--classes", type=Path, nargs="+", default=texts)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)

    examples = [
        (line, label)
        for label, file in enumerate(args.classes)
        for line in file.read_text(encoding="utf-8-sig").splitlines()
        if len(line.split()) > 2
    ]
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    lines = [line for line, _ in examples]
    inputs = tokenizer(
        lines, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
    )
    data = {**inputs, "labels": torch.tensor([label for _, label in examples])}
    is_held_out = torch.arange(len(examples)) % 5 == 0
    for part, rows in [("train", ~is_held_out), ("test", is_held_out)]:
        save_file({name: x[rows] for name, x in data.items()}, args.folder / f"{part}.safetensors")

    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(
        args.model, num_labels=len(args.classes)
    )
    model.save_pretrained(args.folder / "initial")
    # A program keeps the mode that it was exported in, so this one has its dropout.
    sample = {name: x[:2].clone() for name, x in inputs.items()}
    dynamic = {name: {0: torch.export.Dim.DYNAMIC} for name in sample}
    program = torch.export.export(model.train(), (), sample, dynamic_shapes=dynamic)
    torch.export.save(program, args.folder / "model.pt2")


if __name__ == "__main__":
    main()
