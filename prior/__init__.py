"""Simulators in pure JAX: a key goes in, an episode and its truth come out."""

from prior.config import FamilyWeights, PaperFamilyConfig, PriorConfig, StructuredFamilyConfig
from prior.episode import Episode, EpisodeShape
from prior.sampler import sample_batch, sample_episode

__all__ = [
    "Episode",
    "EpisodeShape",
    "FamilyWeights",
    "PaperFamilyConfig",
    "PriorConfig",
    "StructuredFamilyConfig",
    "sample_batch",
    "sample_episode",
]
