"""Compare the losses of the train example with those of twin.py, over several seeds and sizes.

    python compare.py target/release/train --device cuda

On a GPU it also checks that a graph gives the bits of eager mode. The exit status is 1 if a loss
differs by more than 1e-4.
"""

import argparse
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
CASES = [
    "",
    "--seed 1 --dropout 0",
    "--seed 2 --width 96 --heads 3 --context 77 --batch 5 --layers 3 --dropout 0.3",
    "--seed 3 --width 50 --heads 5 --context 9 --batch 33 --layers 1 --vocabulary 301 --clip 0.25",
]


def losses(program: list[str], flags: str) -> list[float]:
    command = [*program, "--text", str(HERE / "twin.py"), "--losses", *flags.split()]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [float(line.split()[1]) for line in lines.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the built train example")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--cases", nargs="+", default=CASES, help="each is a string of flags")
    args = parser.parse_args()

    agrees = True
    for case in args.cases:
        flags = f"{case} --device {args.device} --steps {args.steps}"
        ours = losses([args.binary], flags)
        theirs = losses([sys.executable, str(HERE / "twin.py")], flags)
        gap = max(abs(a - b) for a, b in zip(ours, theirs, strict=True))
        report = f"{ours[0]:.4f} to {ours[-1]:.4f}, at most {gap:.1e} apart"
        agrees &= gap <= 1e-4
        if args.device != "cpu":
            eager, graph = (
                losses([args.binary], f"{flags} --deterministic {how}") for how in ["", "--graph"]
            )
            report += f", graph {'the same' if eager == graph else 'DIFFERS'}"
            agrees &= eager == graph
        print(f"{report}: {flags}", flush=True)
    sys.exit(not agrees)


if __name__ == "__main__":
    main()
