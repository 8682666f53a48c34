"""Records what torch.nn, torch.optim and torch.utils.data do, for the tests in tests/training.

Each line has the name of a scenario and its numbers or names. The tests build the same scenarios.
"""

import argparse
import itertools
import json
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import nn, optim
from torch.optim import lr_scheduler as lr
from torch.utils.data import DataLoader, DistributedSampler

Lines = Iterator[tuple[str, Any]]

FILLS: dict[str, Callable[[torch.Tensor], Any]] = {
    "trunc_normal": lambda x: nn.init.trunc_normal_(x, 0.5, 2, -1, 3),
    "xavier_uniform": lambda x: nn.init.xavier_uniform_(x, 2),
    "xavier_normal": lambda x: nn.init.xavier_normal_(x, nn.init.calculate_gain("tanh")),
    "kaiming_uniform": lambda x: nn.init.kaiming_uniform_(x, nonlinearity="relu"),
    "kaiming_normal": lambda x: nn.init.kaiming_normal_(x, 0.2, "fan_out"),
    "orthogonal": lambda x: nn.init.orthogonal_(x, 3),
}

OPTIMIZERS: dict[str, Callable[[list[torch.Tensor]], optim.Optimizer]] = {
    "sgd": lambda p: optim.SGD(p, 0.1),
    "sgd momentum": lambda p: optim.SGD(p, 0.1, 0.9, 0.25, 0.1, maximize=True),
    "sgd nesterov": lambda p: optim.SGD(p, 0.1, 0.9, nesterov=True),
    "adam": lambda p: optim.Adam(p, 0.1, (0.5, 0.6), weight_decay=0.1, amsgrad=True),
    "adamw": lambda p: optim.AdamW(p, 0.1),
    "rmsprop": lambda p: optim.RMSprop(p, 0.01),
    "rmsprop centered": lambda p: optim.RMSprop(p, 0.01, 0.9, 1e-3, 0.1, 0.5, True),
    "adagrad": lambda p: optim.Adagrad(p, 0.1, 0.5, 0.1, 0.25),
    "muon": lambda p: optim.Muon(p, 0.02),
    "muon matched": lambda p: optim.Muon(p, 0.02, nesterov=False, adjust_lr_fn="match_rms_adamw"),
}

SCHEDULES: dict[str, Callable[[optim.Optimizer], lr.LRScheduler]] = {
    "step": lambda o: lr.StepLR(o, 3, 0.5),
    "multi_step": lambda o: lr.MultiStepLR(o, [2, 7], 0.1),
    "exponential": lambda o: lr.ExponentialLR(o, 0.9),
    "constant": lambda o: lr.ConstantLR(o, 0.25, 4),
    "polynomial": lambda o: lr.PolynomialLR(o, 8, 2),
    "restarts": lambda o: lr.CosineAnnealingWarmRestarts(o, 2, 2, 0.1),
    "one_cycle": lambda o: lr.OneCycleLR(o, 0.5, 13, cycle_momentum=False),
    "sequence": lambda o: lr.SequentialLR(
        o, [lr.LinearLR(o, 0.1, 1, 3), lr.CosineAnnealingLR(o, 6, 0.1)], [3]
    ),
}


def numbers(*tensors: torch.Tensor) -> list[float]:
    return [float(f"{x:.8g}") for tensor in tensors for x in tensor.flatten().tolist()]


def fills() -> Lines:
    for name, fill in FILLS.items():
        torch.manual_seed(0)
        yield name, numbers(fill(torch.empty(3, 2, 2)), fill(torch.empty(6, 3)))


def layer(name: str, make: Callable[[], nn.Module], run: Callable[..., torch.Tensor]) -> Lines:
    """The names, the results in both modes, and the start of each parameter and its gradient."""
    torch.manual_seed(0)
    module, x = make(), torch.randn(2, 3, 4)
    y = run(module, x)
    (y * torch.randn(y.shape)).sum().backward()
    firsts = [t.flatten()[:2] for p in module.parameters() for t in [p, p.grad] if t is not None]
    yield f"{name} names", list(module.state_dict())
    yield name, numbers(y, run(module.eval(), x), *firsts)


def layers() -> Lines:
    padding = torch.tensor([[False, False, True], [False] * 3])
    causal = torch.ones(3, 3, dtype=torch.bool).triu(1)
    yield from layer(
        "sequential",
        lambda: nn.Sequential(
            *[nn.Linear(4, 6), nn.GELU(), nn.Dropout(0.3), nn.LayerNorm(6, bias=False)],
            *[nn.GroupNorm(1, 3), nn.RMSNorm([3, 6]), nn.Linear(6, 2, bias=False)],
        ),
        lambda m, x: m(x),
    )
    yield from layer("embedding", lambda: nn.Embedding(2, 3, 0), lambda m, x: m((x > 0).long()))
    yield from layer(
        "attention",
        lambda: nn.MultiheadAttention(4, 2, 0.2, kdim=2, vdim=1),
        lambda m, x: m(x, x[..., :2], x[..., :1], attn_mask=x[0, :2, :2])[0],
    )
    yield from layer(
        "attention weights",
        lambda: nn.MultiheadAttention(4, 2, batch_first=True),
        lambda m, x: m(x, x, x, padding, attn_mask=causal, average_attn_weights=False)[1],
    )
    yield from layer(
        "encoder",
        lambda: nn.TransformerEncoderLayer(
            4, 2, 8, activation="gelu", batch_first=True, norm_first=True
        ),
        lambda m, x: m(x, causal, padding),
    )
    yield from layer("transformer", lambda: nn.Transformer(4, 2, 2, 1, 8), lambda m, x: m(x, x[:1]))


def descend(optimizer: optim.Optimizer, parameters: list[torch.Tensor], steps: range) -> None:
    """The second parameter has no gradient at step 0."""
    for step in steps:
        optimizer.zero_grad()
        torch.stack([(p * (step + 1)).sin().sum() for p in parameters[: step + 1]]).sum().backward()
        nn.utils.clip_grad_norm_(parameters, 5)
        optimizer.step()


def optimizers(folder: Path) -> Lines:

    for name, make in OPTIMIZERS.items():
        generator = torch.Generator().manual_seed(0)
        parameters = [
            torch.randn(s, generator=generator).requires_grad_() for s in [(2, 3), (4, 2)]
        ]
        optimizer = make(parameters)
        descend(optimizer, parameters, range(5))
        yield name, numbers(*parameters)
        if name == "adam":
            state = {"parameters": parameters, "optimizer": optimizer.state_dict()}
            torch.save(state, folder / "training-adam.pt")
            descend(optimizer, parameters, range(5, 7))
            yield "adam resumed", numbers(*parameters)


def schedules() -> Lines:
    for name, make in SCHEDULES.items():
        scheduler, rates = make(optim.SGD([torch.ones(1)], 0.5)), []
        for _ in range(12):
            rates += scheduler.get_last_lr()
            scheduler.step()
        yield name, rates
    plateau = lr.ReduceLROnPlateau(optim.SGD([torch.ones(1)], 0.5), patience=1, cooldown=1)
    rates = []
    for value in [3, 2, 2, 2, 2, 2, 2, 1, 1]:
        plateau.step(value)
        rates += plateau.get_last_lr()
    yield "plateau", rates


def loaders() -> Lines:
    """Two epochs, and then the default generator's next number."""
    for name, shuffle, seed in [
        ("in order", False, None),
        ("shuffled", True, None),
        ("seeded", True, 7),
    ]:
        torch.manual_seed(0)
        generator = None if seed is None else torch.Generator().manual_seed(seed)
        items: Any = torch.arange(10)
        loader = DataLoader(items, 4, shuffle, generator=generator, drop_last=seed is not None)
        yield name, numbers(*loader, *loader, torch.rand(1))


def shares() -> Lines:
    """For each rank: its length, the first batch of one epoch, and all of the next."""
    torch.manual_seed(0)
    found: list[torch.Tensor] = []
    for count, ranks in [(10, 4), (9, 3), (2, 5)]:
        for rank, shuffle, drop in itertools.product(range(ranks), [False, True], [False, True]):
            items: Any = torch.arange(count)
            sampler: Any = DistributedSampler(items, ranks, rank, shuffle, 7, drop)
            loader = DataLoader(items, 2, sampler=sampler)
            found += [torch.tensor(len(loader)), *itertools.islice(loader, 1)]
            sampler.set_epoch(1)
            found += iter(loader)
    yield "shares", numbers(*found, torch.rand(1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets training-cpu.jsonl and training-adam.pt")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")
    lines = [*fills(), *layers(), *optimizers(folder), *schedules(), *loaders(), *shares()]
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    (folder / "training-cpu.jsonl").write_text(text)


if __name__ == "__main__":
    main()
