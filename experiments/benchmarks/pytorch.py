"""The peer: the `tabicl` package's own model and mechanisms."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from tabicl._model.tabicl import TabICL

from experiments.benchmarks.timing import Work

SETTINGS = {"max_classes": 0, "bias_free_ln": True, "row_rope_interleaved": False}
"""Where the released regressor differs from the constructor's defaults."""

# Rows, inputs and outputs of each mechanism in an episode of the paper's mean size. Only U, its
# re-encoding, W and Y are replicated, as in our prior.
_UNITS, _REPLICATES = 1056 + 128, 1056 + 128 * 250
_MECHANISMS = [
    (_UNITS, 5, 5),
    (_REPLICATES, 4, 4),
    (_REPLICATES, 4, 2),
    (_UNITS, 9, 7),
    (_REPLICATES, 9, 7),
    (_UNITS, 13, 1),
    (_REPLICATES, 13, 2),
]
_WIDEST = 130  # Wider draws can exhaust memory. Skipping them favours the peer.


def random_tabicl() -> torch.nn.Module:
    """The full-size regressor with every tensor redrawn: its own start has many zeros."""
    torch.manual_seed(0)
    model = TabICL(**SETTINGS)
    for name, tensor in model.state_dict().items():
        if name.endswith(("ind_vectors", "cls_tokens")):
            tensor.normal_()
        elif tensor.ndim == 2:
            tensor.normal_(std=tensor.shape[1] ** -0.5)
        elif not name.endswith("freqs"):
            tensor.normal_(mean=float(name.endswith("weight")), std=0.1)
    # Training mode is the plain forward pass. Evaluation mode would lower the precision itself.
    return model.train()


def _device(accelerator: str) -> str:
    return "cuda" if accelerator == "gpu" else "cpu"


def _work(accelerator: str, run: Callable[[], Any], **options: Any) -> Work:
    if accelerator == "cpu":
        return Work(lambda _: run(), **options)

    def run_and_wait(_: int) -> None:
        run()
        torch.cuda.synchronize()

    return Work(run_and_wait, device_bytes=torch.cuda.max_memory_allocated, **options)


def _forward(
    model: torch.nn.Module, device: str, rows: int, queries: int, columns: int, dtype: str
) -> Callable[[], torch.Tensor]:
    x, y = (
        torch.randn(1, rows + queries, columns, device=device),
        torch.randn(1, rows, device=device),
    )
    lowered = torch.autocast(device, torch.bfloat16, enabled=dtype == "bfloat16")
    return lowered(lambda: model(x, y))


def predict(accelerator: str, rows: int, queries: int, columns: int, dtype: str) -> Work:
    device = _device(accelerator)
    forward = _forward(random_tabicl().to(device), device, rows, queries, columns, dtype)
    return _work(accelerator, torch.no_grad()(lambda: forward().float().cpu()), repeats=7)


def gradient(accelerator: str, rows: int, queries: int, columns: int, dtype: str) -> Work:
    device = _device(accelerator)
    model = random_tabicl().to(device)
    forward = _forward(model, device, rows, queries, columns, dtype)

    def differentiate() -> None:
        model.zero_grad()
        forward().square().mean().backward()

    return _work(accelerator, differentiate)


def prior(accelerator: str, episodes: int) -> Work:
    """The mechanisms alone, under TabICL's own hyperparameter sampler."""
    from tabicl.prior._hp_sampling import HpSamplerList
    from tabicl.prior._mlp_scm import MLPSCM
    from tabicl.prior._prior_config import DEFAULT_SAMPLED_HP

    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)
    device = _device(accelerator)

    def draw() -> dict[str, Any]:
        laws = HpSamplerList(DEFAULT_SAMPLED_HP, device=device).sample()
        return {name: law() if callable(law) else law for name, law in laws.items()}

    styles = (style for style in iter(draw, None) if style["hidden_dim"] <= _WIDEST)

    @torch.no_grad()
    def episode() -> None:
        style = next(styles) | {"is_causal": True, "noise_std": 1e-3, "device": device}
        for rows, inputs, outputs in _MECHANISMS:
            sizes = {"seq_len": rows, "num_causes": inputs, "num_features": outputs}
            MLPSCM(**style | sizes).to(device)()

    return _work(
        accelerator, episode, repeats=episodes, warm_ups=int(accelerator != "cpu"), varies=True
    )
