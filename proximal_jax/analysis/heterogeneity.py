"""Confidence statements about how the effect varies, from a debiased score for each row."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import chdtrc, stdtr

from proximal_jax.analysis.averages import Average
from proximal_jax.experts.basis import Curves
from proximal_jax.experts.proximal.bridge import Bridge
from proximal_jax.experts.proximal.nuisance import Nuisance
from proximal_jax.experts.proximal.robust import whiten
from proximal_jax.study import values
from proximal_jax.study.coding import Matrix
from proximal_jax.study.frames import no_such_column
from proximal_jax.study.sampling import Sampling, Vector

_FEW_VALUES, _FEWEST_IN_ARM = 6, 5
_ROWS_PER_BEND = 20
_MISSING = "(missing)"


def _as_dates(group: pd.Interval | float) -> str:
    if isinstance(group, pd.Interval):
        return f"[{_as_dates(group.left)}, {_as_dates(group.right)})"
    return values.date_of(group) if np.isfinite(group) else str(group)


class Covariate(NamedTuple):
    values: Vector
    """Numbers, which are NaN where missing, or else positions in `levels`."""
    levels: list[str] | None
    is_date: bool = False

    @classmethod
    def read(cls, column: pd.Series) -> Self:
        if column.dtype.kind in "iufmM" or not (
            values.is_text(column) or values.is_yes_or_no(column)
        ):
            return cls(values.numbers(column), None, values.is_date(column))
        keys, spellings = (
            values.labels(column, literal=x) for x in (values.is_declared(column), True)
        )
        order = column.cat.codes.to_numpy() if values.is_declared(column) else keys
        codes, _ = pd.factorize(order, sort=True)
        levels = pd.Series(np.where(keys == "", _MISSING, spellings)).groupby(codes).min()
        return cls(codes.astype(float), levels.tolist())

    def groups(self, cuts: Sequence[float] | None) -> pd.Categorical:
        if self.levels is not None:
            if cuts is not None:
                raise ValueError("`cuts` is for a numeric covariate, and this one is text.")
            return pd.Categorical.from_codes(self.values.astype(int), self.levels)
        known = self.values[~np.isnan(self.values)]
        if self.is_date and cuts is not None:
            cuts = values.numbers(pd.Series(pd.to_datetime([*cuts]))).tolist()
        if cuts is None and len(np.unique(known)) <= _FEW_VALUES:
            groups = pd.Categorical(self.values)
        else:
            edges = np.quantile(known, [0.25, 0.5, 0.75]) if cuts is None else cuts
            groups = pd.cut(self.values, [-np.inf, *np.unique(edges), np.inf], right=False)
        if self.is_date:
            groups = groups.rename_categories(_as_dates)
        return groups.add_categories(_MISSING).fillna(_MISSING).remove_unused_categories()

    def terms(self, name: Hashable) -> dict[Hashable, Vector]:
        if self.levels is not None:
            return {
                f"{name}: {level} against {self.levels[0]}": self.values == code
                for code, level in enumerate(self.levels)
                if code
            }
        is_missing = np.isnan(self.values)
        if is_missing.all():
            return {}
        filled = np.where(is_missing, self.values[~is_missing].mean(), self.values)
        return {name: filled} | ({f"{name}: {_MISSING}": is_missing} if is_missing.any() else {})


def _slope_errors(nuisance: Nuisance, bridge: Bridge) -> Matrix:
    """How each residual moves with independent, standard errors in the bridge's linear slopes."""
    w = nuisance.outcome_proxies
    linear = w.groups == 0
    spectrum, directions = np.linalg.eigh(bridge.slope_covariance[linear][:, linear])
    return w.linear @ (w.whitener[: w.width, linear] @ directions * np.sqrt(np.abs(spectrum)))


def constant_effect_p(nuisance: Nuisance, bridge: Bridge, modifiers: Matrix) -> float | None:
    """A score test against lines and, where the rows can afford them, a bend in each modifier."""
    sampling, surprise = nuisance.sampling, nuisance.surprise
    can_bend = _ROWS_PER_BEND * modifiers.shape[1] <= nuisance.effective_rows
    bends = (
        Curves.fit(modifiers, j, 3)(modifiers)[:, :1] for j in range(can_bend * modifiers.shape[1])
    )
    features, precision = np.hstack([modifiers, *bends]), sampling.weights * surprise**2
    if not features.size:
        return None
    features = surprise[:, None] * whiten(
        features - precision @ features / precision.sum(), precision
    )
    shape = nuisance.features @ bridge.effect
    residuals = bridge.residuals + surprise * (shape - precision @ shape / precision.sum())
    moments, doubt = (
        features.T * sampling.weights @ x for x in (residuals, _slope_errors(nuisance, bridge))
    )
    covariance = sampling.variance(features * (residuals / np.sqrt(1 - bridge.leverage))[:, None])
    statistic = moments @ np.linalg.lstsq(covariance + doubt @ doubt.T, moments)[0]
    return float(chdtrc(len(moments), statistic))


@dataclass(frozen=True)
class Scores:
    """One entry for each row of the fitted table."""

    scores: Vector
    """They average to the effect, within any group that the covariates define."""
    inflation: Vector
    """Makes up for what a row's score loses to being fitted."""
    doubt: Matrix
    """How each score moves with independent, standard errors in the bridge's slopes."""
    treatment: np.ndarray
    sampling: Sampling
    covariates: dict[Hashable, Covariate]

    @classmethod
    def of(cls, nuisance: Nuisance, bridge: Bridge) -> Self:
        study, propensity = nuisance.study, nuisance.propensity
        inverse = nuisance.surprise / (propensity * (1 - propensity))
        effects = nuisance.features @ bridge.effect + nuisance.proxy_contrasts @ bridge.slopes
        return cls(
            scores=effects + inverse * bridge.residuals,
            inflation=1 / np.sqrt(1 - bridge.leverage),
            doubt=inverse[:, None] * _slope_errors(nuisance, bridge),
            treatment=study.treatment,
            sampling=study.sampling,
            covariates={name: Covariate.read(x) for name, x in study.covariate_columns.items()},
        )

    def _covariate(self, name: Hashable) -> Covariate:
        if not isinstance(name, Hashable) or name not in self.covariates:
            raise ValueError(f"Name one of the covariates. {no_such_column(name, self.covariates)}")
        return self.covariates[name]

    def _covariance(self, contrasts: Matrix, residuals: Vector) -> Matrix:
        """Of weighted sums of the scores, with one column of `contrasts` for each."""
        through_slopes = contrasts.T * self.sampling.weights @ self.doubt
        own = self.sampling.variance(contrasts * (residuals * self.inflation)[:, None])
        return own + through_slopes @ through_slopes.T

    def _regress(self, columns: Matrix) -> tuple[Matrix, Vector]:
        """The contrasts that give the columns' slopes, and residuals widened as in HC3."""
        weights = self.sampling.weights
        columns = columns - self.sampling.mean(columns)
        sizes = np.abs(columns).max(axis=0) + 1e-100
        contrasts = (
            columns
            / sizes
            @ np.linalg.pinv(columns.T * weights @ columns / np.outer(sizes, sizes), 1e-12)
            / sizes
        )
        fitted = self.sampling.mean(self.scores) + columns @ (weights * self.scores @ contrasts)
        leverage = weights * np.einsum("ij,ij->i", contrasts, columns)
        return contrasts, (self.scores - fitted) / (1 - np.minimum(leverage, 0.9))

    def projection(self, names: Sequence[Hashable], level: float, unit: float) -> pd.DataFrame:
        terms = {k: v for name in names for k, v in self._covariate(name).terms(name).items()}
        columns = np.array([*terms.values()], float).reshape(len(terms), len(self.scores)).T
        spread = columns.std(axis=0)
        if (
            not terms
            or not spread.all()
            or np.linalg.matrix_rank((columns - columns.mean(axis=0)) / spread, rtol=1e-6)
            < len(terms)
        ):
            raise ValueError(
                f"Cannot project on {[*names]}. Name covariates that vary, and that do not "
                "fix one another."
            )
        contrasts, residuals = self._regress(columns)
        slopes = unit * self.sampling.weights * self.scores @ contrasts
        errors = abs(unit) * np.sqrt(np.diag(self._covariance(contrasts, residuals)))
        reach = self.sampling.critical_value(level) * errors
        p = 2 * stdtr(self.sampling.degrees_of_freedom, -np.abs(slopes / errors))
        return pd.DataFrame(
            {"estimate": slopes, "lower": slopes - reach, "upper": slopes + reach, "p": p}, [*terms]
        )

    def subgroups(
        self,
        name: Hashable,
        cuts: Sequence[float] | None,
        average: Average,
        level: float,
        unit: float,
    ) -> pd.DataFrame:
        """Each group is the average effect plus its own difference from it, with both errors."""
        groups, weights = self._covariate(name).groups(cuts), self.sampling.weights
        members: Float[np.ndarray, "rows groups"] = np.eye(len(groups.categories))[groups.codes]
        contrasts = members / (weights @ members) - 1 / weights.sum()
        variances = np.diag(self._covariance(contrasts, self._regress(members)[1]))
        rows = []
        for member, shift, variance in zip(
            members.T, weights * self.scores @ contrasts, variances, strict=True
        ):
            in_arms = (
                len(np.unique(self.sampling.clusters[(member > 0) & (self.treatment == arm)]))
                for arm in (False, True)
            )
            effect = average.shifted(
                shift, variance if min(in_arms) >= _FEWEST_IN_ARM else np.inf
            ).at(level, unit)
            rows.append((int(member.sum()), effect.estimate, effect.lower, effect.upper))
        return pd.DataFrame(
            rows, pd.Index(groups.categories, name=name), ["rows", "estimate", "lower", "upper"]
        )
