"""Compare the ids that the llama example and transformers generate from the same seed.

    python compare.py target/release/llama --device cuda

transformers saves the seeded models of checkpoints.py to a temporary folder, and both sides load
them, so no network is needed. Each model decodes a batch greedily and samples another. On a GPU,
one more run launches every kernel instead of replaying a graph. The emulated device is compared
with transformers on the CPU, whose random numbers differ, so it only decodes greedily. The exit
status is 1 if any ids differ.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from checkpoints import CASES, VOCABULARY, Case, load, pad, save

SAMPLINGS: list[dict[str, float]] = [
    {"temperature": 0.8, "top_k": 40, "top_p": 0.9},
    {"temperature": 1.4, "top_k": 0, "top_p": 0.7},
    {"top_p": 0.95, "repetition_penalty": 1.3},
    {"temperature": 0.7, "top_k": 5},
]


@dataclass(frozen=True)
class Job:
    """One run of both sides. `sampling` has the flags, under transformers' names."""

    folder: Path
    device: str
    seed: int
    prompts: list[list[int]]
    tokens: int
    sampling: dict[str, float]
    eager: bool = False

    def __str__(self) -> str:
        path = f"{self.device}, eager" if self.eager else self.device
        return f"{self.folder.name:<22}{path:<13}batch of {len(self.prompts)}  {self.sampling}"


def jobs(case: Case, folder: Path, device: str, seed: int, tokens: int) -> list[Job]:
    """The runs of one model, with prompts of different lengths."""
    draw = random.Random(folder.name)

    def job(rows: int, sampling: dict[str, float], *, eager: bool = False) -> Job:
        lengths = draw.sample([1, 2, 4, 7, 9, 12, 14, 19], rows)
        prompts = [draw.choices(range(VOCABULARY), k=length) for length in lengths]
        return Job(folder, device, seed, prompts, tokens, sampling, eager)

    runs = [job(draw.randint(1, 3), {"temperature": 0})]
    if device != "emulated":
        runs.append(job(draw.randint(1, 4), {} if case.generation else draw.choice(SAMPLINGS)))
    if device == "cuda" and case.generation:
        runs.append(job(3, {}, eager=True))
    return runs


def theirs(job: Job) -> list[list[int]]:
    """Generate with transformers. Each row has its prompt, and no padding at either end."""
    device = "cuda" if job.device == "cuda" else "cpu"
    model = load(job.folder).to(device)
    ids, mask = pad(job.prompts)
    greedy = job.sampling.get("temperature") == 0
    options: dict[str, Any] = job.sampling | ({"temperature": 1.0} if greedy else {})
    options |= {"do_sample": not greedy, "max_new_tokens": job.tokens}
    torch.manual_seed(job.seed)
    output = model.generate(ids.to(device), attention_mask=mask.to(device), **options)
    ends = model.generation_config.eos_token_id
    ends = ends if isinstance(ends, list) else [ends]
    rows = []
    for prompt, new in zip(job.prompts, output[:, ids.shape[1] :].tolist(), strict=True):
        count = next((i + 1 for i, token in enumerate(new) if token in ends), len(new))
        rows.append(prompt + new[:count])
    return rows


def ours(binary: Path, job: Job) -> list[list[int]] | str:
    """Generate with the example, or return its error."""
    command = [str(binary.resolve()), f"--model={job.folder}", "--ids", f"--seed={job.seed}"]
    command += [f"--tokens={job.tokens}", f"--device={'cpu' if job.device == 'cpu' else 'cuda'}"]
    command += [f"--prompt-ids={prompt}" for prompt in job.prompts] + ["--eager"] * job.eager
    command += [f"--{name.replace('_', '-')}={value}" for name, value in job.sampling.items()]
    env = dict(os.environ) | ({"HIP_RT_BACKEND": "emulated"} if job.device == "emulated" else {})
    run = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        return f"status {run.returncode}: {run.stderr}"
    return [[int(word) for word in line.split()] for line in run.stdout.splitlines()]


def compare(binary: Path, runs: list[Job]) -> bool:
    """Print a line for each run. False if any ids differ."""
    wrong = 0
    with ThreadPoolExecutor(max(1, min(8, (os.cpu_count() or 1) // 2))) as pool:
        results = pool.map(lambda job: ours(binary, job), runs)
        for job, expected, got in zip(runs, list(map(theirs, runs)), results, strict=True):
            print(f"{'same' if got == expected else 'DIFFERENT':<11}{job}", flush=True)
            if got != expected:
                print(f"    expected {expected}\n    got      {got}")
                wrong += 1
    print(f"the same ids in {len(runs) - wrong} of {len(runs)} runs")
    return wrong == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("binary", type=Path, help="the built llama example")
    parser.add_argument("--device", choices=["cpu", "cuda", "emulated"], nargs="+", default=["cpu"])
    parser.add_argument("--cases", choices=CASES, nargs="+", default=list(CASES))
    parser.add_argument("--tokens", type=int, default=24, help="new tokens in each sample")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="of weights and samples")
    args = parser.parse_args()
    if not args.binary.is_file():
        parser.error(f"{args.binary} is not a file")
    if "cuda" in args.device and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")

    print(f"torch {torch.__version__}, transformers {transformers.__version__}")
    torch.set_num_threads(1)  # the models are tiny, and the example runs meanwhile
    with tempfile.TemporaryDirectory() as root:
        runs = []
        for name in args.cases:
            for seed in args.seeds:
                folder = Path(root, f"{name}-{seed}")
                save(CASES[name], seed, folder)
                for device in args.device:
                    runs += jobs(CASES[name], folder, device, seed, args.tokens)
        sys.exit(0 if compare(args.binary, runs) else 1)


if __name__ == "__main__":
    main()
