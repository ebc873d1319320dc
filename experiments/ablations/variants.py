"""A variant is a TOML file of the settings that it changes in a base config."""

import tomllib
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import dacite
from flax.traverse_util import flatten_dict, unflatten_dict

from experiments.configuration import BUNDLED, from_table
from experiments.pretraining.config import PretrainingConfig

BASE = "base"
SHIPPED = {path.stem: path for path in sorted((BUNDLED / "ablations").glob("*.toml"))}


def _without_idle_settings(config: PretrainingConfig, base: PretrainingConfig) -> PretrainingConfig:
    """Reset whatever cannot reach the trained weights. Seeds are given to every variant alike."""
    prior, network = config.prior, config.network
    if not (network.has_read_out or base.network.has_read_out):
        network = replace(network, read_out=base.network.read_out)
    return replace(
        config,
        seed=base.seed,
        network=network,
        execution=base.execution,
        mechanisms=base.mechanisms,
        episodes=replace(config.episodes, validation_episodes=base.episodes.validation_episodes),
        prior=prior if prior.families.paper else replace(prior, paper=base.prior.paper),
    )


def apply_variant(base: PretrainingConfig, source: str) -> PretrainingConfig:
    path = SHIPPED.get(source, Path(source))
    if not path.is_file():
        raise ValueError(f"No variant {source!r}: give a TOML file or one of {', '.join(SHIPPED)}.")
    try:
        changes = flatten_dict(tomllib.loads(path.read_text()))
        config = from_table(PretrainingConfig, unflatten_dict(flatten_dict(asdict(base)) | changes))
    except (dacite.DaciteError, TypeError, ValueError) as error:
        raise ValueError(f"The variant {source} is not valid: {str(error).rstrip('.')}.") from error
    if _without_idle_settings(config, base) == base:
        raise ValueError(f"The variant {source} changes nothing that this base config trains on.")
    return config


def named_configs(base: PretrainingConfig, sources: Sequence[str]) -> dict[str, PretrainingConfig]:
    """The base, then each variant under its file's name."""
    names = [BASE, *(Path(source).stem for source in sources)]
    if not sources or len(set(names)) < len(names):
        raise ValueError(f"Give one or more variants, with different names other than {BASE!r}.")
    return dict(zip(names, [base, *(apply_variant(base, s) for s in sources)], strict=True))
