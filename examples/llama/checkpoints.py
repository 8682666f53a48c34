"""Small seeded checkpoints, saved by transformers, for each setting that the example reads."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers

VOCABULARY = 300
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "eos_token_id": None,
    # Wider weights than the default, or so shallow a model would all but ignore its context.
    "initializer_range": 0.15,
}

logging: Any = transformers.utils.logging
logging.set_verbosity_error()
logging.disable_progress_bar()


@dataclass(frozen=True)
class Case:
    """A model's settings, and how it is saved."""

    model_type: str
    settings: dict[str, Any]
    dtype: str = "float32"
    shard_size: str = "1GB"
    generation: dict[str, Any] = field(default_factory=dict)
    # Writes `rope_theta` and `rope_scaling`, and no `layer_types`, as transformers 4 did.
    old_config: bool = False


def scaled(kind: str, positions: int = 256, **scaling: Any) -> dict[str, Any]:
    """The settings of a model with scaled rotations."""
    scaling = {"rope_type": kind, **scaling}
    return {"max_position_embeddings": positions, "rope_theta": 500.0, "rope_scaling": scaling}


# Texts outgrow this many positions, which is where dynamic scaling and longrope change.
ORIGINAL: dict[str, Any] = {"original_max_position_embeddings": 16}
LLAMA3 = scaled("llama3", factor=8.0, low_freq_factor=0.5, high_freq_factor=2.0, **ORIGINAL)
YARN = scaled("yarn", factor=16.0, beta_fast=2.0, beta_slow=0.3, **ORIGINAL)
LONGROPE = scaled(
    "longrope",
    factor=16.0,
    short_factor=[1.0 + i / 8 for i in range(8)],
    long_factor=[2.0 + i for i in range(8)],
    **ORIGINAL,
)
WINDOW = {"use_sliding_window": True, "sliding_window": 5}
LAYER_TYPES = ["sliding_attention", "full_attention", "sliding_attention"]
CASES = {
    "plain": Case("llama", {"num_key_value_heads": 4}),
    "tied": Case("llama", {"tie_word_embeddings": True, "num_key_value_heads": 1}, "bfloat16"),
    "biases": Case("llama", {"attention_bias": True, "mlp_bias": True, "head_dim": 24}, "float16"),
    "shards": Case("llama", {"hidden_act": "gelu", "rms_norm_eps": 0.01}, shard_size="100KB"),
    "linear": Case("llama", scaled("linear", factor=4.0), old_config=True),
    "dynamic": Case("llama", scaled("dynamic", 16, factor=3.0)),
    "llama3": Case("llama", LLAMA3, old_config=True),
    "yarn": Case("qwen2", YARN),
    "longrope": Case("llama", LONGROPE),
    "mistral": Case("mistral", {"sliding_window": 6, "head_dim": 32}),
    "max_window_layers": Case("qwen2", {**WINDOW, "max_window_layers": 1}, old_config=True),
    "layer_types": Case("qwen2", {**WINDOW, "layer_types": LAYER_TYPES}),
    "generation_config": Case(
        "qwen2",
        {"tie_word_embeddings": True},
        generation={
            "do_sample": True,
            "eos_token_id": list(range(0, VOCABULARY, 15)),
            "temperature": 1.3,
            "top_k": 20,
            "top_p": 0.8,
            "repetition_penalty": 1.2,
        },
    ),
}


def save(case: Case, seed: int, folder: Path) -> None:
    """Save a model with seeded weights, and no tokenizer."""
    torch.manual_seed(seed)
    settings = json.loads(json.dumps(SIZES | case.settings))  # transformers edits what it is given
    auto_model: Any = transformers.AutoModelForCausalLM
    model = auto_model.from_config(transformers.AutoConfig.for_model(case.model_type, **settings))
    for name, parameter in model.named_parameters():
        # Biases start at zero and norms at one, which would hide a mistake in either.
        if name.endswith("bias") or "norm" in name:
            parameter.data += 0.2 * torch.randn_like(parameter)
    model.generation_config.update(**case.generation)
    model.to(getattr(torch, case.dtype)).save_pretrained(folder, max_shard_size=case.shard_size)
    if case.old_config:
        config = json.loads((folder / "config.json").read_text())
        config = {k: v for k, v in config.items() if k not in ("rope_parameters", "layer_types")}
        (folder / "config.json").write_text(json.dumps(config | case.settings))


def load(folder: Path) -> Any:
    """Load a model in float32. Dynamic scaling keeps state, so use it for one text only."""
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


def pad(prompts: list[list[int]]) -> tuple[torch.Tensor, torch.Tensor]:
    """The ids and the attention mask of prompts that are padded on the left."""
    longest = max(map(len, prompts))
    # Older versions apply the repetition penalty to the padding, so it is a token of the prompt.
    ids = [[prompt[0]] * (longest - len(prompt)) + prompt for prompt in prompts]
    mask = [[0] * (longest - len(prompt)) + [1] * len(prompt) for prompt in prompts]
    return torch.tensor(ids), torch.tensor(mask)
