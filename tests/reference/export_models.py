"""Exports models of many architectures, each with an input and PyTorch's answer.

A name is text:TYPE, seq2seq:TYPE, image:TYPE or audio:TYPE for a model type of transformers,
torchvision:NAME, timm:NAME, or nn:NAME for one of torch.nn's. Weights are seeded and transformers'
models are shrunk, so nothing is downloaded. For each it writes NAME.pt2 and four files
NAME.PART.safetensors: inputs, outputs and cotangents, whose tensors are named 0, 1, .. in flattened
order, and the gradients that those cotangents give. The batch is dynamic where PyTorch allows it,
and then the recorded batch is not the one that was traced. `check_models.py` reads the folder.
"""

import argparse
import functools
import multiprocessing
import warnings
from collections.abc import Callable
from pathlib import Path

import timm
import torch
import torchvision
import transformers
from safetensors.torch import save_file
from torch import nn
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves

# This must be loaded before any tracing, or tree_leaves would not see into transformers' results.
from transformers import PreTrainedModel

transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]

Inputs = Callable[[int], dict[str, torch.Tensor]]

LISTED = {
    "nn": "lstm encoder",
    "text": "bert distilbert gpt2 llama qwen2 gemma2 phi3 gpt_neox deberta-v2 modernbert mamba",
    "seq2seq": "t5 bart whisper",
    "image": "vit dinov2 segformer convnext",
    "audio": "wav2vec2",
    "torchvision": "resnet18 mobilenet_v3_small efficientnet_b0 densenet121 swin_t "
    "lraspp_mobilenet_v3_large r3d_18",
    "timm": "mobilevit_xxs levit_128s",
}

SMALL = {
    "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4,
    "num_key_value_heads": 2, "head_dim": 16, "vocab_size": 256, "pad_token_id": 0,
    "use_cache": False, "d_ff": 128, "d_kv": 16, "num_decoder_layers": 2, "decoder_layers": 2,
    "decoder_attention_heads": 4, "encoder_ffn_dim": 128, "decoder_ffn_dim": 128, "ffn_dim": 128,
    "hidden_dim": 128, "rotary_dim": 8, "word_embed_proj_dim": 64, "image_size": 64,
    "max_source_positions": 32, "sliding_window": 8, "moe_intermediate_size": 32,
    "num_local_experts": 4, "num_experts": 4, "num_experts_per_tok": 2,
}  # fmt: skip

# For the types whose keys and values have a low rank, as DeepSeek's do.
LATENT = {
    "num_key_value_heads": 4, "head_dim": 8, "qk_rope_head_dim": 8, "qk_nope_head_dim": 8,
    "v_head_dim": 16, "kv_lora_rank": 16, "q_lora_rank": 16, "n_routed_experts": 4, "n_group": 2,
    "topk_group": 1, "first_k_dense_replace": 1,
}  # fmt: skip
STAGES = dict.fromkeys(["hidden_size", "num_attention_heads", "num_hidden_layers"])
# What some types need beside SMALL, for their sizes to fit together. None leaves a size as it is.
SPECIAL: dict[str, dict[str, object]] = {
    "mamba2": {"num_heads": 8, "n_groups": 2, "state_size": 8, "chunk_size": 8},
    "xlnet": {"hidden_size": None, "num_attention_heads": None, "d_model": 64, "n_head": 4},
    "gpt_neo": {"num_hidden_layers": None, "num_layers": 2, "attention_types": [[["local"], 2]]},
    "squeezebert": {"embedding_size": 64},
    "swin": STAGES | {"embed_dim": 12, "depths": [2, 2, 1, 1], "window_size": 2},
    "swinv2": STAGES | {"embed_dim": 12, "depths": [2, 2, 1, 1], "window_size": 2},
}  # fmt: skip


class Flat(nn.Module):
    """Takes positional tensors, and returns a tuple of them."""

    def __init__(self, model: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        if isinstance(self.model, PreTrainedModel):
            result = self.model(**dict(zip(self.names, inputs, strict=True)))
        else:
            result = self.model(*inputs)
        return tuple(x for x in tree_leaves(result) if isinstance(x, torch.Tensor))


def shrunk(model_type: str) -> nn.Module:
    config = transformers.AutoConfig.for_model(model_type)
    known = {*config.to_dict(), *config.attribute_map}
    staged = "hidden_sizes" in known  # a size for each stage, which SMALL does not fit
    sizes = SMALL | LATENT if "kv_lora_rank" in known else SMALL
    small = {} if staged else {key: value for key, value in sizes.items() if key in known}
    changes = {k: x for k, x in (small | SPECIAL.get(model_type, {})).items() if x is not None}
    return transformers.AutoModel.from_config(
        transformers.AutoConfig.for_model(model_type, **changes)
    )


def text(batch: int) -> dict[str, torch.Tensor]:
    mask = torch.ones(batch, 24, dtype=torch.long)
    mask[0, 19:] = 0
    return {"input_ids": torch.randint(3, 256, (batch, 24)), "attention_mask": mask}


def build(kind: str, name: str) -> tuple[nn.Module, Inputs]:
    def floats(key: str, *sizes: int) -> Inputs:
        return lambda batch: {key: torch.randn(batch, *sizes)}

    def target(batch: int) -> dict[str, torch.Tensor]:
        return {"decoder_input_ids": torch.randint(3, 256, (batch, 7))}

    if kind == "text":
        return shrunk(name), text
    if kind == "seq2seq":
        source = floats("input_features", 80, 64) if name == "whisper" else text
        return shrunk(name), lambda batch: source(batch) | target(batch)
    if kind == "image":
        side = SMALL["image_size"]
        return shrunk(name), floats("pixel_values", 3, side, side)
    if kind == "audio":
        return shrunk(name), floats("input_values", 4000)
    if kind == "torchvision":
        backbone = (
            {"weights_backbone": None} if name.startswith(("fcn", "deeplab", "lraspp")) else {}
        )
        sizes = (3, 8, 32, 32) if name.endswith("d_18") else (3, 224, 224)
        return torchvision.models.get_model(name, weights=None, **backbone), floats("x", *sizes)
    if kind == "timm":
        model = timm.create_model(name)
        return model, floats("x", *model.pretrained_cfg["input_size"])
    layers = {
        "lstm": lambda: nn.LSTM(32, 48, 2, batch_first=True, bidirectional=True),
        "gru": lambda: nn.GRU(32, 48, 2, batch_first=True),
        "encoder": lambda: nn.TransformerEncoderLayer(32, 4, 64, batch_first=True),
        "upsampler": lambda: nn.Sequential(
            nn.ConvTranspose1d(10, 8, 4, 2), nn.InstanceNorm1d(8), nn.PReLU()
        ),
    }
    return layers[name](), floats("x", 10, 32)


def seeded(name: str) -> tuple[nn.Module, Inputs]:
    torch.manual_seed(0)
    model, draw = build(*name.split(":"))
    flat = Flat(model, list(draw(2))).eval()
    # Constant initial values would hide a bias, a scale or a statistic that is ignored.
    for tensor in flat.state_dict().values():
        if tensor.is_floating_point() and tensor.numel() and tensor.min() == tensor.max():
            tensor.add_(torch.randn_like(tensor), alpha=0.05)
    return flat, draw


def summary(error: Exception) -> str:
    return str(error).partition("\n")[0][:100]


def decompose(program: ExportedProgram, outputs: dict[str, torch.Tensor]) -> ExportedProgram:
    core = program.run_decompositions()
    nodes = {node.name: node for node in core.graph.nodes}
    ranks = [nodes[name].meta["val"].dim() for name in core.graph_signature.user_outputs]
    if ranks != [y.dim() for y in outputs.values()]:  # as happens to the states of an LSTM
        raise ValueError("PyTorch's decomposition changes the rank of an output")
    return core


def export(folder: Path, name: str, decomposed: bool = False) -> str:
    flat, draw = seeded(name)
    traced, inputs = tuple(draw(2).values()), tuple(draw(3).values())
    try:
        dynamic = tuple({0: torch.export.Dim.DYNAMIC} for _ in traced)
        program = torch.export.export(flat, (traced,), dynamic_shapes=(dynamic,))
        program.module()(inputs)
    except Exception:  # PyTorch cannot make every model's batch dynamic
        program, inputs = torch.export.export(flat, (traced,)), tuple(draw(2).values())
    stem = name.replace(":", "-")
    torch.export.save(program, folder / f"{stem}.pt2")

    outputs = {str(i): y for i, y in enumerate(flat(inputs))}
    cotangents = {key: torch.randn_like(y) for key, y in outputs.items() if y.requires_grad}
    torch.autograd.backward([outputs[key] for key in cotangents], list(cotangents.values()))
    parts = {
        "inputs": {str(i): x for i, x in enumerate(inputs)},
        "outputs": outputs,
        "cotangents": cotangents,
        "gradients": {key: p.grad for key, p in flat.named_parameters() if p.grad is not None},
    }
    for part, tensors in parts.items():
        copies = {
            key: x.detach().clone(memory_format=torch.contiguous_format)
            for key, x in tensors.items()
        }
        save_file(copies, folder / f"{stem}.{part}.safetensors")
    try:
        if decomposed:
            torch.export.save(decompose(program, outputs), folder / f"{stem}.decomposed.pt2")
    except Exception as error:
        return f"batch {len(inputs[0])}, NOT DECOMPOSED: {summary(error)}"
    return f"batch {len(inputs[0])}"


def report(folder: Path, decomposed: bool, name: str) -> None:
    try:
        print(name, export(folder, name, decomposed), flush=True)
    except Exception as error:
        (folder / f"{name.replace(':', '-')}.pt2").unlink(missing_ok=True)
        print(name, "NOT EXPORTED:", summary(error), flush=True)


def main() -> None:
    listed = [f"{kind}:{name}" for kind, names in LISTED.items() for name in names.split()]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=listed, help="by default, those of LISTED")
    parser.add_argument(
        "--decomposed",
        action="store_true",
        help="also write NAME.decomposed.pt2, the program after run_decompositions()",
    )
    parser.add_argument("--jobs", type=int, default=1, help="how many processes export at once")
    args = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")

    args.folder.mkdir(parents=True, exist_ok=True)
    one = functools.partial(report, args.folder, args.decomposed)
    if args.jobs == 1:
        for name in args.names:
            one(name)
        return
    torch.set_num_threads(1)
    with multiprocessing.get_context("fork").Pool(args.jobs) as pool:
        # The list ends with the slow models, which should start first.
        pool.map(one, args.names[::-1], chunksize=1)


if __name__ == "__main__":
    main()
