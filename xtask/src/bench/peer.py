"""PyTorch's side of the benchmark. It answers each line of JSON with a measurement.

work.rs has our side, with the same inputs and the same way of timing.
"""

import ctypes
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path

import torch
import torch.nn.functional as F

Work = Callable[[], torch.Tensor]
SMALL = ["small_add", "small_rand", "small_empty", "small_view"]


def prepare(op: str, shape: list[int], dtype: torch.dtype, device: str) -> Work:
    def randn(*sizes: int) -> torch.Tensor:
        return torch.randn(sizes, dtype=dtype, device=device)

    width = shape[-1]
    if op == "matmul":
        x, y = randn(*shape[:2]), randn(*shape[1:])
        return lambda: x @ y
    if op == "linear":
        x, weight, bias = randn(*shape[:2]), randn(width, shape[1]), randn(width)
        return lambda: F.linear(x, weight, bias)
    if op == "attention":
        q, k, v = (randn(1, shape[0], length, width) for length in (shape[1], shape[2], shape[2]))
        # One query at the end of the keys sees them all.
        return lambda: F.scaled_dot_product_attention(q, k, v, is_causal=shape[1] > 1)
    if op.startswith(("conv2d", "depthwise")):
        batch, channels, side, _ = shape
        groups = channels if op.startswith("depthwise") else 1
        layout = torch.channels_last if op.endswith("last") else torch.contiguous_format
        x = randn(batch, channels, side, side).to(memory_format=layout)
        weight = randn(channels, channels // groups, width, width).to(memory_format=layout)
        bias = randn(channels)
        return lambda: F.conv2d(x, weight, bias, padding=width // 2, groups=groups)
    if op == "scaled_mm":
        x, y = (randn(rows, shape[1]).to(torch.float8_e4m3fn) for rows in (shape[0], width))
        scale = torch.ones((), device=device)
        return lambda: torch._scaled_mm(x, y.t(), scale, scale, out_dtype=dtype)
    if op == "permute":
        return randn(shape[0] // 256, 16, 16, width).permute(0, 2, 1, 3).contiguous
    if op == "multinomial":
        weights = torch.rand(shape, dtype=dtype, device=device)
        return lambda: torch.multinomial(weights, 1)
    x = randn(*shape)
    if op in ("copy", "add", "small_add", "bias_add"):
        y = randn(width) if op == "bias_add" else randn(*shape)
        return (lambda: x.copy_(y)) if op == "copy" else (lambda: x + y)
    if op == "layer_norm":
        weight, bias = randn(width), randn(width)
        return lambda: F.layer_norm(x, [width], weight, bias)
    if op == "solve":
        y = x + torch.eye(width, dtype=dtype, device=device) * width
        return lambda: torch.linalg.solve(y, x)
    if op == "replay":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            x.uniform_()

        def replay() -> torch.Tensor:
            graph.replay()
            return x

        return replay
    simple: dict[str, Work] = {
        "fill": lambda: x.fill_(1.5),
        "uniform_": x.uniform_,
        "normal_": x.normal_,
        "bernoulli_": lambda: x.bernoulli_(0.3),
        "dropout": lambda: F.dropout(x, 0.1),
        "philox_rand": lambda: torch.rand(shape),
        "philox_randn": lambda: torch.randn(shape),
        "exp": x.exp,
        "gelu": lambda: F.gelu(x),
        "transpose": x.t().contiguous,
        "sum": x.sum,
        "sum_dim0": lambda: x.sum(0),
        "sum_dim1": lambda: x.sum(1),
        "argmax": lambda: x.argmax(1),
        "softmax": lambda: x.softmax(1),
        "rfft": lambda: torch.view_as_real(torch.fft.rfft(x)),
        "eigvalsh": lambda: torch.linalg.eigvalsh(x),
        "top50": lambda: x.topk(50).indices,
        "small_rand": lambda: torch.rand(shape, device=device),
        "small_empty": lambda: torch.empty(shape, device=device),
        "small_view": lambda: x.view(4, -1),
    }
    return simple[op]


@cache
def libtorch() -> ctypes.CDLL:
    """Builds peer.cc, which makes the small calls with no Python around them."""
    source, root = Path(__file__).with_suffix(".cc"), Path(torch.__file__).parent
    library = source.with_suffix(".so")
    flags = ["-O2", "-std=c++17", "-shared", "-fPIC", f"-I{root}/include", f"-L{root}/lib"]
    subprocess.run(["c++", *flags, source, "-ltorch_cpu", "-lc10", "-o", library], check=True)
    return ctypes.CDLL(str(library))


def median(device: str, repeat: Callable[[int], object]) -> float:
    def batch(calls: int) -> float:
        start = time.perf_counter()
        repeat(calls)
        if device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1e6 / calls

    calls = 1
    for _ in range(3):
        calls = max(int(1e4 / batch(calls)), 1)
    return statistics.median(batch(calls) for _ in range(7))


@cache
def compiled_gpt2(model: Path, context: int) -> float:
    """Measured once, since compiling takes a minute."""
    compare, compiled = import_module("compare"), import_module("compiled")
    settings = (torch.bfloat16, context, compare.TEMPERATURE, compare.TOP_K)
    return compiled.microseconds_per_token(model, *settings)


@cache
def compiled_llama(folder: Path, width: int, layers: int, context: int) -> float:
    llama = import_module("llama")
    llama.save_model(folder, width, layers, "cuda", torch.bfloat16)
    return llama.microseconds_per_token(folder, context)


def gpt2(model: Path, layers: int, context: int, dtype: str, device: str) -> dict[str, object]:
    compare = import_module("compare")  # only these rows need transformers
    if not model.exists():
        compare.save_model({"n_layer": layers}, model)
    if dtype == "bfloat16":
        return {"micros": compiled_gpt2(model, context), "sample": None}
    [sample] = compare.theirs(compare.Job(model, device, context - len(compare.PROMPT), [0]))
    return {"micros": sample.microseconds, "sample": sample.ids}


def measure(
    op: str, shape: list[int], dtype: str, flags: list[str], device: str, model: str
) -> dict[str, object]:
    if op.startswith("train"):
        micros = import_module("models").train(flags, device)
        torch.cuda.empty_cache()
        return {"micros": micros, "sample": None}
    if op == "llama":
        folder = Path(model).with_name("llama")
        micros = import_module("models").llama(folder, *shape, getattr(torch, dtype))
        return {"micros": micros, "sample": None}
    if op == "llama_compiled":
        micros = compiled_llama(Path(model).with_name(f"llama-{shape[0]}"), *shape)
        return {"micros": micros, "sample": None}
    if op.startswith("gpt2"):
        return gpt2(Path(model), shape[0], shape[1], dtype, device)
    torch.manual_seed(0)
    work = prepare(op, shape, getattr(torch, dtype), device)
    torch.manual_seed(1)
    result = work().reshape(-1)
    count = min(len(result), 251)
    at = [step * (len(result) - 1) // max(count - 1, 1) for step in range(count)]
    comparable = not op.startswith("philox") and op != "small_empty"
    sample = result[at].double().tolist() if comparable else None
    del result

    def repeat(calls: int) -> None:
        if op in SMALL:
            libtorch().repeat(SMALL.index(op), shape[0], device == "cuda", calls)
        else:
            for _ in range(calls):
                work()

    return {"micros": median(device, repeat), "sample": sample}


def main() -> None:
    torch.set_num_threads(int(sys.argv[1]))
    torch.backends.cudnn.allow_tf32 = False
    # Libraries write their complaints to the standard output, so the answers go to a copy of that.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    print(json.dumps(f"PyTorch {torch.__version__}"), file=answers, flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        if flags := request.get("cost_of_compiling"):
            answer = import_module("models").cost_of_compiling(tuple(flags))
        else:
            answer = measure(**request)
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
