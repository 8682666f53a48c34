"""Records PyTorch's own op tests, `op_db`, for `cargo xtask conform`. It needs `expecttest`.

The first line names the recording, and lists the overloads of Core ATen. Each further line is one
sample of one entry, as `opinfo/case.py` describes.
"""

import argparse
import json
import re
import warnings
from pathlib import Path

import torch
from opinfo.case import Settings
from opinfo.samples import record_entry
from torch.testing._internal.common_methods_invocations import op_db


def core_overloads() -> list[str]:
    names = [name.partition("::") for name in torch._C._dispatch_get_all_op_names()]
    parts = [name.partition(".") for space, _, name in names if space == "aten"]
    ops = [getattr(getattr(torch.ops.aten, name), form or "default") for name, _, form in parts]
    return sorted(op.__name__ for op in ops if torch.Tag.core in op.tags)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("seed", type=int)
    parser.add_argument("--only", default=".*", help="a pattern for the names of the entries")
    parser.add_argument("--dtypes", default="float32,bfloat16,int64", help="with commas between")
    parser.add_argument("--second-order", action="store_true", help="also gradients of gradients")
    parser.add_argument("--values", type=int, default=512, help="the most to store of one result")
    parser.add_argument("--bytes", type=int, help="keep only about this much of each entry")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)

    dtypes = [getattr(torch, name) for name in args.dtypes.split(",")]
    settings = Settings(args.seed, dtypes, args.values, args.second_order, args.bytes)
    entries = [entry for entry in op_db if re.fullmatch(args.only, entry.full_name)]
    header = {"recording": "opinfo", "torch": torch.__version__, "seed": args.seed}
    count = 0
    with args.out.open("w") as out:
        print(json.dumps(header | {"core": core_overloads()}), file=out)
        for entry in entries:
            lines = record_entry(entry, settings)
            print(*lines, sep="\n", file=out)
            count += len(lines)
    print(f"{count} cases of {len(entries)} entries")


if __name__ == "__main__":
    main()
