"""Check that twin.py gives the logits of transformers on every model of checkpoints.py.

python check_twin.py
"""

import math
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from checkpoints import CASES, load, pad, save
from twin import Llama

PROMPTS = [[5, 80, 21, 7, 199, 3, 42, 11, 260], [17, 4]]
TOKENS = 16


def settings(model: Any) -> SimpleNamespace:
    """What src/config.rs and src/rope_config.rs work out, taken from transformers' model."""
    config, layer = model.config, model.model.layers[0]
    given, pairs = config.rope_parameters, layer.self_attn.head_dim // 2
    context = given.get("original_max_position_embeddings", config.max_position_embeddings)

    def pair(turns: float) -> float:
        return pairs * math.log(context / (turns * math.tau), given["rope_theta"])

    rope = SimpleNamespace(
        scaling=given["rope_type"],
        pairs=pairs,
        theta=given["rope_theta"],
        context=context,
        factor=given.get("factor"),
        amplitude=model.model.rotary_emb.attention_scaling,
        low=given.get("low_freq_factor"),
        high=given.get("high_freq_factor"),
        first=max(math.floor(pair(given.get("beta_fast", 32))), 0),
        last=math.ceil(pair(given.get("beta_slow", 1))),
        short=given.get("short_factor"),
        long=given.get("long_factor"),
    )
    types = getattr(config, "layer_types", ["sliding_attention"] * config.num_hidden_layers)
    return SimpleNamespace(
        vocabulary=config.vocab_size,
        layers=config.num_hidden_layers,
        width=config.hidden_size,
        inner=config.intermediate_size,
        heads=config.num_attention_heads,
        key_heads=config.num_key_value_heads,
        head_size=2 * pairs,
        activation=layer.mlp.act_fn,
        eps=config.rms_norm_eps,
        tied=config.tie_word_embeddings,
        qkv_bias=layer.self_attn.q_proj.bias is not None,
        out_bias=layer.self_attn.o_proj.bias is not None,
        mlp_bias=layer.mlp.up_proj.bias is not None,
        window=getattr(config, "sliding_window", None) or math.inf,
        sliding=[kind == "sliding_attention" for kind in types],
        rope=rope,
    )


def check(model: Any) -> None:
    """Feed the twin what transformers generated, as the `generation` crate would."""
    c = settings(model)
    twin = Llama(c, model.state_dict())
    ids, real = pad(PROMPTS)
    options = {"output_logits": True, "return_dict_in_generate": True, "eos_token_id": None}
    expected = model.generate(ids, attention_mask=real, max_new_tokens=TOKENS, **options)

    length, starts = ids.shape[1], (1 - real).sum(1, keepdim=True)
    all_slots = torch.arange(length + TOKENS)
    cache = list(torch.zeros(c.layers, 2, len(ids), c.key_heads, len(all_slots), c.head_size))
    passes = [all_slots[:length], *all_slots[length:-1].split(1)]
    for slots, logits in zip(passes, expected.logits, strict=True):
        mask = (all_slots <= slots[:, None]) & (all_slots >= starts.view(-1, 1, 1, 1))
        step = SimpleNamespace(
            tokens=expected.sequences[:, slots],
            positions=(slots - starts).clamp(min=0),
            slots=slots,
            mask=mask,
            sliding_mask=mask & (all_slots > slots[:, None] - c.window),
        )
        torch.testing.assert_close(twin(step, cache), logits, rtol=0, atol=1e-4)


def main() -> None:
    torch.set_num_threads(1)  # the models are tiny
    for name, case in CASES.items():
        with tempfile.TemporaryDirectory() as folder, torch.no_grad():
            save(case, 0, Path(folder))
            check(load(Path(folder)))
        print(f"same logits: {name}")


if __name__ == "__main__":
    main()
