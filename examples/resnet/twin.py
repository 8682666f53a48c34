"""Trains or runs torchvision's ResNet on seeded images. The `resnet` example has the same flags.

It prints each step's number and loss, and then the median time of a step on standard error.
"""

import argparse
import sys
import time

import torch
import torch.nn.functional as F
import torchvision
from safetensors.torch import load_file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ["eval", "autocast", "channels-last"]:
        parser.add_argument(f"--{flag}", action="store_true")
    numbers = {"depth": 18, "seed": 0, "steps": 10, "batch": 8, "size": 224, "lr": 0.001}
    for flag, default in {**numbers, "device": "cpu", "dtype": "float32", "weights": ""}.items():
        parser.add_argument(f"--{flag}", type=type(default), default=default)
    args = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = False

    layout = torch.channels_last if args.channels_last else torch.contiguous_format
    options = {"device": args.device, "dtype": getattr(torch, args.dtype), "memory_format": layout}
    torch.manual_seed(args.seed)
    model = torchvision.models.get_model(f"resnet{args.depth}")
    if args.weights:
        model.load_state_dict(load_file(args.weights))
    model.to(**options).train(not args.eval)
    optimizer = torch.optim.SGD(model.parameters(), args.lr, momentum=0.9)

    times = []
    for number in range(args.steps):
        images = torch.randn(args.batch, 3, args.size, args.size).to(**options)
        labels = torch.randint(1000, [args.batch]).to(args.device)
        start = time.perf_counter()
        with torch.set_grad_enabled(not args.eval):
            with torch.autocast(images.device.type, torch.bfloat16, enabled=args.autocast):
                loss = F.cross_entropy(model(images), labels)
        if not args.eval:
            optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimizer.step()
        value = loss.item()
        times.append(time.perf_counter() - start)
        print(f"{number} {value:.6f}")
    print(f"{sorted(times)[len(times) // 2] * 1e3:.2f} ms a step", file=sys.stderr)


if __name__ == "__main__":
    main()
