"""The rules that carry a TabICLv2 regressor's tensors into our backbone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from proximal_jax.layers.blocks import rope_frequencies
from proximal_jax.layers.parameters import Parameters, check_parameters, parameters_of
from proximal_jax.network.config import NetworkConfig
from proximal_jax.network.model import abstract_network

_SIZES = {
    "width": "embed_dim",
    "expansion": "ff_factor",
    "column_blocks": "col_num_blocks",
    "column_heads": "col_nhead",
    "inducing_points": "col_num_inds",
    "row_blocks": "row_num_blocks",
    "row_heads": "row_nhead",
    "cls_tokens": "row_num_cls",
    "rope_base": "row_rope_base",
    "context_blocks": "icl_num_blocks",
    "context_heads": "icl_nhead",
    "bins": "num_quantiles",
}
_IMPLEMENTED: dict[str, tuple[Any, ...]] = {
    "max_classes": (0,),
    "col_affine": (False,),
    "col_feature_group": ("same", True),
    "col_feature_group_size": (3,),
    "col_target_aware": (True,),
    "col_ssmax": ("qassmax-mlp-elementwise", True),
    "icl_ssmax": ("qassmax-mlp-elementwise", True),
    "row_rope_interleaved": (False,),
    "bias_free_ln": (True,),
    "norm_first": (True,),
    "activation": ("gelu",),
    "dropout": (0,),
}
_WITHOUT_EFFECT = {"zero_init", "recompute"}
_FREQUENCIES = "row_interactor.tf_row.rope.freqs"
_HEAD = ("backbone.head.output.kernel", "backbone.head.output.bias")
_ROLES = "backbone.cells.roles"
_SLOPES = ("backbone.cell_outcome.slope", "backbone.row_outcome.slope")


class Rule(NamedTuple):
    target: str
    source: str
    convert: Callable[[np.ndarray], np.ndarray] = np.asarray
    action: Literal["copied", "adapted"] = "copied"


def _linear(target: str, source: str) -> list[Rule]:
    return [
        Rule(f"{target}.kernel", f"{source}.weight", np.transpose),
        Rule(f"{target}.bias", f"{source}.bias"),
    ]


def _perceptron(target: str, source: str, layers: tuple[str, str] = ("0", "2")) -> list[Rule]:
    hidden, output = (f"{source}.{layer}" for layer in layers)
    return _linear(f"{target}.hidden", hidden) + _linear(f"{target}.output", output)


def _third(index: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda stacked: np.array_split(stacked, 3)[index].T


def _block(target: str, source: str, *, scalable: bool) -> Iterator[Rule]:
    yield Rule(f"{target}.attention_norm.scale", f"{source}.norm1.weight")
    yield Rule(f"{target}.feedforward_norm.scale", f"{source}.norm2.weight")
    for index, part in enumerate(("query", "key", "value")):
        yield Rule(f"{target}.{part}.kernel", f"{source}.attn.in_proj_weight", _third(index))
        yield Rule(f"{target}.{part}.bias", f"{source}.attn.in_proj_bias", _third(index))
    yield from _linear(f"{target}.output", f"{source}.attn.out_proj")
    yield from _perceptron(f"{target}.feedforward", source, ("linear1", "linear2"))
    if scalable:
        softmax = f"{source}.attn.ssmax_layer"
        yield from _perceptron(f"{target}.softmax.by_length", f"{softmax}.base_mlp")
        yield from _perceptron(f"{target}.softmax.by_query", f"{softmax}.query_mlp")


def _both_arms(target: str, source: str) -> list[Rule]:
    return [
        Rule(f"{target}.slope", f"{source}.weight", lambda x: np.vstack([x.T, x.T]), "adapted"),
        Rule(f"{target}.intercept", f"{source}.bias", lambda x: np.vstack([x, x]), "adapted"),
    ]


def _rules(config: NetworkConfig) -> Iterator[Rule]:
    yield from _linear("cells.project", "col_embedder.in_linear")
    yield from _both_arms("cell_outcome", "col_embedder.y_encoder")
    for index in range(config.column_blocks):
        ours, theirs = f"column_blocks.{index}", f"col_embedder.tf_col.blocks.{index}"
        yield Rule(f"{ours}.points", f"{theirs}.ind_vectors")
        yield from _block(f"{ours}.gather", f"{theirs}.multihead_attn1", scalable=True)
        yield from _block(f"{ours}.scatter", f"{theirs}.multihead_attn2", scalable=False)
    yield Rule("cls_tokens", "row_interactor.cls_tokens")
    for index in range(config.row_blocks):
        theirs = f"row_interactor.tf_row.blocks.{index}"
        yield from _block(f"row_blocks.{index}", theirs, scalable=False)
    yield Rule("row_norm.scale", "row_interactor.out_ln.weight")
    yield from _both_arms("row_outcome", "icl_predictor.y_encoder")
    for index in range(config.context_blocks):
        theirs = f"icl_predictor.tf_icl.blocks.{index}"
        yield from _block(f"context_blocks.{index}", theirs, scalable=True)
    yield Rule("head_norm.scale", "icl_predictor.ln.weight")
    yield from _perceptron("head", "icl_predictor.decoder")


def _network_config(settings: dict[str, Any]) -> NetworkConfig:
    """A setting that the file leaves out takes the released regressor's value."""
    if unknown := settings.keys() - {*_SIZES.values(), *_IMPLEMENTED, *_WITHOUT_EFFECT}:
        raise ValueError(f"The checkpoint has unknown settings: {', '.join(sorted(unknown))}.")
    for name, values in _IMPLEMENTED.items():
        if settings.get(name, values[0]) not in values:
            raise ValueError(
                f"The checkpoint has {name}={settings[name]!r}; only {values[0]!r} is implemented."
            )
    sizes = {ours: settings[theirs] for ours, theirs in _SIZES.items() if theirs in settings}
    return replace(NetworkConfig(role_embeddings=False, bins=999), **sizes)


@dataclass(frozen=True)
class Ported:
    config: NetworkConfig
    parameters: Parameters
    actions: dict[str, str]
    """For each parameter: copied, adapted or new."""


def as_regressor(checkpoint: Any) -> Ported:
    """TabICLv2 itself: all columns are covariates, the arms are alike and bins are quantiles."""
    if not isinstance(checkpoint, dict) or not {"config", "state_dict"} <= checkpoint.keys():
        raise ValueError("A TabICL checkpoint must hold a 'config' and a 'state_dict'.")
    config, tensors = _network_config(checkpoint["config"]), checkpoint["state_dict"]
    rules = [rule._replace(target=f"backbone.{rule.target}") for rule in _rules(config)]
    needed = {_FREQUENCIES, *(rule.source for rule in rules)}
    for fault, names in [("missing", needed - tensors.keys()), ("unused", tensors.keys() - needed)]:
        if names:
            raise ValueError(
                f"The checkpoint has {len(names)} {fault} tensors, such as {min(names)}."
            )
    frequencies = rope_frequencies(config.width // config.row_heads, config.rope_base)
    if tensors[_FREQUENCIES].shape != frequencies.shape or not np.allclose(
        tensors[_FREQUENCIES], frequencies, 1e-6, 0
    ):
        raise ValueError(f"{_FREQUENCIES} does not follow from row_rope_base={config.rope_base}.")

    parameters: dict[str, Any] = {
        r.target: np.ascontiguousarray(r.convert(tensors[r.source])) for r in rules
    }
    check_parameters(parameters, abstract_network(config))
    return Ported(config, parameters, {rule.target: rule.action for rule in rules})


def as_proximal(checkpoint: Any, config: NetworkConfig) -> Ported:
    """A start for ProximalFM. What is new is zero: roles change nothing and the head is flat."""
    source = as_regressor(checkpoint)
    free = ("bins", "effect_range", "role_embeddings", "group_offsets", "treatment_aware")
    config.require_same(source.config, "The TabICL checkpoint", ignore=free)
    shapes = parameters_of(abstract_network(config))
    new: dict[str, Any] = {
        name: np.zeros(shapes[name].shape) for name in (*_HEAD, _ROLES) if name in shapes
    }
    parameters = {name: x.astype(np.float32) for name, x in (source.parameters | new).items()}
    parameters |= {name: parameters[name][: shapes[name].shape[0]] for name in _SLOPES}
    check_parameters(parameters, abstract_network(config))
    return Ported(config, parameters, source.actions | dict.fromkeys(new, "new"))
