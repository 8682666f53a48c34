"""Exports a few real architectures at a tiny size, with PyTorch's answers, for `cargo test`.

    python tests/reference/record_models.py tests/tests/export/models

NAME.safetensors has the four parts that `export_models.py` writes, as PART/KEY.
"""

import io
import re
import sys
import tempfile
import zipfile
from pathlib import Path

import export_models
from safetensors.torch import load_file, save_file

# Whether each is kept as run_decompositions() leaves it.
MODELS = {
    "text:mixtral": False,
    "text:mamba": False,
    "seq2seq:t5": True,
    "image:vit": True,
    "nn:upsampler": False,
}
TINY = {
    "hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2,
    "num_key_value_heads": 1, "head_dim": 4, "d_ff": 8, "d_kv": 4, "num_decoder_layers": 1,
    "state_size": 2, "patch_size": 4, "image_size": 8,
}  # fmt: skip


def compact(archive: bytes, path: Path) -> None:
    """Deflates the members, and drops the Python lines, which are most of their size."""
    with zipfile.ZipFile(io.BytesIO(archive)) as source, zipfile.ZipFile(path, "w") as target:
        for member in source.namelist():
            data = source.read(member)
            if member.endswith(".json"):
                data = re.sub(rb'"stack_trace": "(\\.|[^"\\])*"', b'"stack_trace": ""', data)
            if not member.endswith("serialization_id"):
                target.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED, 9)


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    export_models.SMALL.update(TINY)
    for name, decomposed in MODELS.items():
        with tempfile.TemporaryDirectory() as scratch:
            print(name, export_models.export(Path(scratch), name, decomposed))
            stem, short = Path(scratch, name.replace(":", "-")), name.partition(":")[2]
            program = stem.with_suffix(".decomposed.pt2" if decomposed else ".pt2")
            compact(program.read_bytes(), folder / f"{short}.pt2")
            tensors = {
                f"{part}/{key}": tensor
                for part in ["inputs", "outputs", "cotangents", "gradients"]
                for key, tensor in load_file(stem.with_suffix(f".{part}.safetensors")).items()
            }
            save_file(tensors, folder / f"{short}.safetensors")


if __name__ == "__main__":
    main()
