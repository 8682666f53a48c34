"""Fill in the ids of tests/recorded.jsonl with those that transformers generates.

    python record.py target/debug/llama

Each line changes some settings of the example's tiny checkpoint, and has prompts and flags.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from compare import Job, theirs

RECORDED = Path(__file__).parent / "tests" / "recorded.jsonl"
SEED = 7
TOKENS = 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("binary", type=Path, help="the built llama example")
    binary = parser.parse_args().binary.resolve()
    cases = [json.loads(line) for line in RECORDED.read_text().splitlines()]
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([binary, "--write-tiny", folder], check=True)
            config = Path(folder, "config.json")
            config.write_text(json.dumps(json.loads(config.read_text()) | case["config"]))
            if "generation" in case:
                Path(folder, "generation_config.json").write_text(json.dumps(case["generation"]))
            job = Job(Path(folder), "cpu", SEED, case["prompts"], TOKENS, case["flags"])
            case["ids"] = theirs(job)
    RECORDED.write_text("".join(json.dumps(case, separators=(",", ":")) + "\n" for case in cases))


if __name__ == "__main__":
    main()
