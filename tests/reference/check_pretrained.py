"""Exports three pretrained models as a user would, and checks `aten run` against transformers.

    python tests/reference/check_pretrained.py target/release/aten [--device cuda]

Each is traced with keyword inputs and a dynamic batch and lengths, and then run on padded batches
of other sizes. The exit status is 1 if an output's error is more than 1e-4 of its norm.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

MODELS: dict[str, Any] = {
    "sentence-transformers/all-MiniLM-L6-v2": AutoModel,
    "distilbert/distilgpt2": AutoModelForCausalLM,
    "google/flan-t5-small": AutoModelForSeq2SeqLM,
}
SHORT, QUESTION = "The cat sat on the mat.", "Translate to German: how old are you today?"
LONG = "A program runs at any length that its guards allow, with no Python beside it. " * 10
# Sources, and targets for a decoder. The first batch is the one that is traced.
BATCHES = [
    ([SHORT, QUESTION], ["Die Katze", "Wie alt bist du heute?"]),
    (["Hi"], [""]),
    ([SHORT], ["Die Katze sitzt"]),
    ([SHORT * 3, QUESTION, "Hi"], [SHORT * 4, "Wie", "Hallo"]),
    ([LONG, SHORT], ["eins zwei drei", "vier"]),
]


def check(name: str, folder: Path, args: argparse.Namespace) -> list[float]:
    """The relative error of each output of each batch."""
    model, tokenizer = MODELS[name].from_pretrained(name), AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token

    def encode(sources: list[str], targets: list[str]) -> dict[str, Any]:
        inputs = dict(tokenizer(sources, padding=True, return_tensors="pt"))
        if model.config.is_encoder_decoder:
            labels = tokenizer(targets, padding=True, return_tensors="pt").input_ids
            inputs["decoder_input_ids"] = model.prepare_decoder_input_ids_from_labels(labels)
        return inputs

    traced, *batches = [encode(*batch) for batch in BATCHES]
    free = dict.fromkeys([0, 1], torch.export.Dim.DYNAMIC)
    dynamic = {**dict.fromkeys(traced, free), "use_cache": None}
    program = torch.export.export(model, (), {**traced, "use_cache": False}, dynamic_shapes=dynamic)
    torch.export.save(program, folder / "model.pt2")

    errors = []
    for inputs in batches:
        save_file(inputs, folder / "in")
        files = [f"{folder}/model.pt2", "--inputs", f"{folder}/in", "--outputs", f"{folder}/out"]
        subprocess.run([args.binary, "run", *files, "--device", args.device], check=True)
        with torch.no_grad():
            expected = model(**inputs, use_cache=False).to_tuple()
        found = [y for _, y in sorted(load_file(folder / "out").items())]
        for ours, theirs in zip(found, expected, strict=True):
            assert ours.shape == theirs.shape
            errors.append(((ours - theirs).double().norm() / theirs.double().norm()).item())
        sizes = [tuple(x.shape) for key, x in inputs.items() if key.endswith("input_ids")]
        print(name, *sizes, *(f"{error:.1e}" for error in errors[-len(found) :]), flush=True)
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the built aten command")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        errors = [error for name in MODELS for error in check(name, Path(folder), args)]
    sys.exit(not all(error <= 1e-4 for error in errors))


if __name__ == "__main__":
    main()
