"""Records what PyTorch does with random calls of every op, for `cargo xtask conform`.

The first line names the recording. Each further line is one call, as `ops/case.py` and
`ops/gradients.py` describe.
The tables of ops are in the other modules of `ops/`.
"""

import argparse
import json
import re
import warnings
from pathlib import Path

import torch
from ops import create, index, losses, models, pointwise, reduce, views
from ops.case import record
from ops.gradients import record_gradients
from ops.sampler import Sampler

TABLES = [create, views, pointwise, reduce, index, models, losses]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("seed", type=int)
    parser.add_argument("--cases", type=int, default=32, help="for each op, times its weight")
    parser.add_argument("--values", type=int, default=512, help="the most to store of one tensor")
    parser.add_argument("--only", default=".*", help="a pattern for the names of the ops")
    parser.add_argument(
        "--gradients", action="store_true", help="record those, and not the results"
    )
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)

    entries = [form for table in TABLES for entry in table.ENTRIES for form in entry.forms()]
    cases = []
    for entry in [entry for entry in entries if re.fullmatch(args.only, entry.name)]:
        for number in range(round(args.cases * entry.weight)):
            sampler = Sampler(
                f"{args.seed} {entry.name} {number}", args.values, entry.name, args.gradients
            )
            if not args.gradients:
                cases.append(record(entry, entry.sample(sampler), args.values))
            elif case := record_gradients(entry, sampler):
                cases.append(case)
    header = {"recording": "ops", "torch": torch.__version__, "seed": args.seed}
    lines = [json.dumps(line, separators=(",", ":"), allow_nan=False) for line in [header, *cases]]
    args.out.write_text("\n".join(lines) + "\n")
    ops, refused = {case["op"] for case in cases}, sum("error" in case for case in cases)
    print(f"{len(cases)} cases of {len(ops)} ops; PyTorch refused {refused}")


if __name__ == "__main__":
    main()
