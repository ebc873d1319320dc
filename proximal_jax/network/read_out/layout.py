"""Which features the read-out regresses on, and how they are related. All of it is static."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

Relation = Float[np.ndarray, "features features"]
CURVES, PROXY_CURVES, BENDS, SCORES = 8, 2, 3, 4
PARTS = {"baseline": 1.0, "effect": 0.5, "treatment proxy": 0.5, "outcome proxy": 0.5}
"""The parts of the outcome's regression, each with a typical variance over the noise's."""


class Family(NamedTuple):
    orders: int
    share: float
    """Of its part's variance."""


_FAMILIES = {
    "constant": Family(1, 16.0),
    "line": Family(1, 1.0),
    "curve": Family(CURVES, 0.1),
    "pair": Family(1, 0.15),
    "bend": Family(3 * BENDS, 0.05),
    "score": Family(SCORES, 0.1),
    "by arm": Family(1, 0.1),
    "index": Family(3, 0.1),
    "by covariate": Family(1, 0.05),
}
KINDS = [
    (part, name, order)
    for part in PARTS
    for name, family in _FAMILIES.items()
    for order in range(family.orders)
]
RELATIONS = 5


class Feature(NamedTuple):
    part: str
    family: str
    order: int = 0
    columns: tuple[int, ...] = ()
    """Positions among the covariates, the treatment proxies and the outcome proxies, padded."""


def pairs(count: int) -> Int[np.ndarray, "pairs 2"]:
    return np.array([*combinations(range(count), 2)], int).reshape(-1, 2)


@dataclass(frozen=True)
class Layout:
    covariates: int
    proxies: int

    def _of_covariates(self, part: str) -> list[Feature]:
        columns = range(self.covariates)
        return [
            Feature(part, "constant"),
            *(Feature(part, "line", 0, (j,)) for j in columns),
            *(Feature(part, "curve", order, (j,)) for order in range(CURVES) for j in columns),
            *(Feature(part, "pair", 0, tuple(pair)) for pair in pairs(self.covariates).tolist()),
            *(Feature(part, "bend", order) for order in range(3 * BENDS)),
        ]

    def _of_proxies(self, part: str, start: int) -> list[Feature]:
        kinds = [("line", 0), *(("curve", order) for order in range(PROXY_CURVES)), ("by arm", 0)]
        return [
            *(Feature(part, *kind, (start + j,)) for kind in kinds for j in range(self.proxies)),
            *(Feature(part, "index", order) for order in range(3)),
            *(Feature(part, "by covariate", 0, (j,)) for j in range(self.covariates)),
        ]

    @cached_property
    def features(self) -> list[Feature]:
        return [
            *self._of_covariates("baseline"),
            *self._of_covariates("effect"),
            *(Feature("effect", "score", order) for order in range(SCORES)),
            *self._of_proxies("treatment proxy", self.covariates),
            *self._of_proxies("outcome proxy", self.covariates + self.proxies),
        ]

    def part(self, name: str) -> slice:
        first, *_, last = (i for i, feature in enumerate(self.features) if feature.part == name)
        return slice(first, last + 1)

    @cached_property
    def is_line(self) -> Bool[np.ndarray, " features"]:
        return np.array([feature.family == "line" for feature in self.features])

    @cached_property
    def kinds(self) -> Int[np.ndarray, " features"]:
        return np.array([KINDS.index(feature[:3]) for feature in self.features])

    @cached_property
    def _uses(self) -> Float[np.ndarray, "features columns"]:
        columns = range(self.covariates + 2 * self.proxies)
        return np.array([[j in f.columns for j in columns] for f in self.features], np.float32)

    def _same(self, key: Callable[[Feature], Hashable]) -> Relation:
        seen: dict[Hashable, int] = {}
        codes = np.array([seen.setdefault(key(feature), len(seen)) for feature in self.features])
        return (codes[:, None] == codes).astype(np.float32)

    @cached_property
    def same_family(self) -> Relation:
        return self._same(lambda f: (f.part, f.family))

    @cached_property
    def _same_kind(self) -> Relation:
        return self._same(lambda f: (f.part, f.family, f.order))

    def is_real(self, n_columns: Int[Array, " 3"]) -> Bool[Array, " features"]:
        sizes = (self.covariates, self.proxies, self.proxies)
        is_padding = jnp.concatenate([jnp.arange(n) >= n_columns[i] for i, n in enumerate(sizes)])
        return self._uses @ is_padding.astype(np.float32) == 0

    def averages(self, is_real: Bool[Array, " features"]) -> Float[Array, "groups features"]:
        """Weights of the mean over each feature's relatives of each sort, then over each part."""
        members = np.vstack(
            [
                self._same_kind,
                self._same(lambda f: (f.part, f.family == "line")),
                self._same(lambda f: (f.part, f.family == "line", f.columns)),
                self._uses @ self._uses.T > 0,
                self._same(lambda f: f[1:]) - np.eye(len(self.features)),
                [[feature.part == part for feature in self.features] for part in PARTS],
            ],
            dtype=np.float32,
        )
        weights = jnp.where(is_real, members, 0.0)
        return weights / jnp.maximum(weights.sum(axis=1, keepdims=True), 1)

    def typical_prior(self, n_columns: Int[Array, " 3"]) -> Float[Array, " features"]:
        """Variances over the noise's. The columns of a kind split its share between them."""
        shares = [
            PARTS[part]
            * _FAMILIES[family].share
            / (1 + (order // 3 if family == "bend" else order))
            for part, family, order, _ in self.features
        ]
        sharers = self._same_kind @ self.is_real(n_columns).astype(np.float32)
        return jnp.array(shares) / jnp.maximum(sharers, 1)
