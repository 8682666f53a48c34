"""Compare the gpt2 example with transformers: the ids that a seed gives, and the time per token.

    python compare.py target/release/gpt2 --device cuda cpu

transformers saves two seeded models, a small one and one of 124M parameters, to a temporary
folder, and both sides load them, so no network is needed. With a GPU it checks the graphed and the
eager path, and the emulated device on the small model. The exit status is 1 if any ids differ.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers

PROMPT = [464, 266, 835, 284, 193, 257, 303, 318]
TEMPERATURE = 0.8
TOP_K = 50
SIZES: dict[str, dict[str, Any]] = {
    # Wider weights than the default, or so shallow a model would all but ignore its context.
    "small": {"n_layer": 2, "n_embd": 128, "n_head": 4, "initializer_range": 0.1},
    "124M": {},
}

logging: Any = transformers.utils.logging
logging.set_verbosity_error()
logging.disable_progress_bar()


@dataclass(frozen=True)
class Job:
    """What to sample from, and where."""

    folder: Path
    device: str
    tokens: int
    seeds: list[int]

    def __str__(self) -> str:
        return f"{self.folder.name} model, {self.device}, {self.tokens} tokens"


@dataclass(frozen=True)
class Sample:
    """The ids, prompt included, and the mean time of a decoding step."""

    seed: int
    ids: list[int]
    microseconds: float


class Clock:
    """A streamer for `generate` that notes when each token reaches the host."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, _ids: torch.Tensor) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        pass

    def microseconds(self) -> float:
        """Leave out the prompt's pass and the first decoding step, as the example does."""
        _prompt, _first_token, start, *rest = self.times
        return (rest[-1] - start) / len(rest) * 1e6


def save_model(size: dict[str, Any], folder: Path) -> None:
    """Save a seeded model. It has no end-of-text token, so every sample is full length."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model("gpt2", eos_token_id=None, **size)
    model_class: Any = transformers.GPT2LMHeadModel
    model = model_class(config)
    for name, parameter in model.named_parameters():
        # Biases start at zero and norms at one, which would hide a mistake in either.
        if name.endswith("bias") or ".ln_" in name:
            parameter.data += 0.02 * torch.randn_like(parameter)
    model.save_pretrained(folder)


def theirs(job: Job) -> list[Sample]:
    """Sample with transformers' `generate`."""
    model: Any = transformers.GPT2LMHeadModel.from_pretrained(job.folder)
    model.to(job.device)
    prompt = torch.tensor([PROMPT], device=job.device)
    samples = []
    for seed in job.seeds:
        clock = Clock()
        torch.manual_seed(seed)
        ids = model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            do_sample=True,
            max_new_tokens=job.tokens,
            temperature=TEMPERATURE,
            top_k=TOP_K,
            streamer=clock,
        )
        samples.append(Sample(seed, ids[0].tolist(), clock.microseconds()))
    return samples


def ours(binary: Path, job: Job, *, eager: bool = False, emulated: bool = False) -> list[Sample]:
    """Sample with the example, one process for each seed."""
    command = [str(binary.resolve()), "--model", str(job.folder), "--ids"]
    command += ["--prompt-ids", " ".join(map(str, PROMPT)), "--tokens", str(job.tokens)]
    command += ["--temperature", str(TEMPERATURE), "--top-k", str(TOP_K)]
    command += ["--device", job.device] + ["--eager"] * eager
    env = dict(os.environ) | ({"HIP_RT_BACKEND": "emulated"} if emulated else {})
    samples = []
    for seed in job.seeds:
        run = subprocess.run(
            [*command, "--seed", str(seed)], env=env, capture_output=True, text=True, check=False
        )
        speed = re.search(r"([\d.]+) µs per token", run.stderr)
        if run.returncode != 0 or speed is None:
            sys.exit(f"{binary} failed with status {run.returncode}:\n{run.stderr}")
        samples.append(Sample(seed, [int(word) for word in run.stdout.split()], float(speed[1])))
    return samples


def report(name: str, samples: list[Sample], expected: list[Sample] | None = None) -> bool:
    """Print one row of the table. False if the ids differ from those expected."""
    time_per_token = statistics.median(sample.microseconds for sample in samples)
    row = f"  {name:<22}{time_per_token:>10.0f} µs per token"
    if expected is None:
        print(row, flush=True)
        return True
    pairs = zip(samples, expected, strict=True)
    wrong = [(got.seed, got.ids, want.ids) for got, want in pairs if got.ids != want.ids]
    print(f"{row}   same ids for {len(samples) - len(wrong)} of {len(samples)} seeds", flush=True)
    for seed, got_ids, want_ids in wrong:
        print(f"    seed {seed}: expected {want_ids}\n    seed {seed}: got      {got_ids}")
    return not wrong


def compare(binary: Path, job: Job, *, emulated: bool) -> bool:
    """Check the ids from every seed, on every path that the job's device has."""
    print(job)
    expected = theirs(job)
    report("transformers", expected)
    if job.device == "cpu":
        return report("gpt2", ours(binary, job), expected)
    same = report("gpt2, graphed", ours(binary, job), expected)
    same &= report("gpt2, eager", ours(binary, job, eager=True), expected)
    if emulated:
        same &= report("gpt2, emulated device", ours(binary, job, emulated=True), expected)
    return same


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("binary", type=Path, help="the built gpt2 example")
    parser.add_argument("--device", choices=["cpu", "cuda"], nargs="+", default=["cpu"])
    parser.add_argument("--size", choices=SIZES, help="only this model")
    parser.add_argument("--tokens", type=int, default=32, help="new tokens in each sample")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 42, 1234])
    args = parser.parse_args()
    if not args.binary.is_file():
        parser.error(f"{args.binary} is not a file")
    if args.tokens < 3:
        parser.error("timing needs at least 3 tokens")
    on_gpu = "cuda" in args.device
    if on_gpu and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")

    hardware = f"{torch.get_num_threads()} CPU threads"
    hardware += f", {torch.cuda.get_device_name()}" if on_gpu else ""
    print(f"torch {torch.__version__}, transformers {transformers.__version__}; {hardware}")

    same = True
    with tempfile.TemporaryDirectory() as folder:
        for size in [args.size] if args.size else SIZES:
            save_model(SIZES[size], Path(folder, size))
            for device in args.device:
                job = Job(Path(folder, size), device, args.tokens, args.seeds)
                same &= compare(args.binary, job, emulated=size == "small")
    sys.exit(0 if same else 1)


if __name__ == "__main__":
    main()
