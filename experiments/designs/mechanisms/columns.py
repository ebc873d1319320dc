"""Kinds of column, made from standard normal ones. Each keeps mean 0 and variance near 1."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from experiments.designs.mechanisms.noise import Block, Values

Kind = Callable[[Values], Values]


def normal(score: Values) -> Values:
    return score


def bounded(score: Values) -> Values:
    return np.sqrt(12) * (ndtr(score) - 0.5)


def skewed(score: Values) -> Values:
    return (np.exp(0.6 * score - 0.18) - 1) / np.sqrt(np.expm1(0.36))


def binary(score: Values) -> Values:
    chance = ndtr(-0.4)
    return ((score > 0.4) - chance) / np.sqrt(chance * (1 - chance))


def ordinal(score: Values) -> Values:
    return np.clip(np.round(score), -2, 2)


def nominal(score: Values) -> Values:
    """Five categories, whose codes are not in the order of the score."""
    codes = np.array([1, -2, 0, 2, -1]) / np.sqrt(2)
    return codes[np.minimum(5 * ndtr(score), 4).astype(int)]


def of_kinds(scores: Block, *kinds: Kind) -> Block:
    """Give the columns these kinds in turn."""
    columns = np.moveaxis(scores, -1, 0)
    return np.stack([kinds[i % len(kinds)](column) for i, column in enumerate(columns)], axis=-1)
