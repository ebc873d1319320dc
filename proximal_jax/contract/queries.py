"""The questions that can be asked without proxies, and what may be declared about them."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

Claim = Literal["interventional", "associational"]
CLAIMS = ("interventional", "associational")


@dataclass(frozen=True, kw_only=True)
class _Query:
    claim: Claim = "interventional"
    """An associational query is answered with an association, whatever is declared."""
    population: str = "all"

    def __post_init__(self) -> None:
        if self.claim not in CLAIMS:
            raise ValueError(f"claim must be {' or '.join(map(repr, CLAIMS))}, not {self.claim!r}.")


@dataclass(frozen=True, kw_only=True)
class StaticQuery(_Query):
    """The average effect of a binary treatment, when no confounder is hidden."""

    name: ClassVar[str] = "static"
    treatment: Any
    outcome: Any
    covariates: Any = None
    treated: Any = None
    clusters: Any = None
    weights: Any = None
    estimand: str = "ate"


@dataclass(frozen=True, kw_only=True)
class SpilloverQuery(_Query):
    """The average effect of a change in the neighbours' treatment, at a unit's own treatment."""

    name: ClassVar[str] = "spillover"
    treatment: Any
    outcome: Any
    unit: Any
    """The column that identifies each unit."""
    edges: Any
    """A table or array of two columns, with one row for each pair of linked units."""
    contrast: tuple[float, float]
    """The exposure moves from the first value to the second."""
    exposure: str = "fraction"
    """Of treated neighbours: their 'fraction', their 'count', or whether there is 'any'."""
    directed: bool = False
    """If so, only the first unit of an edge acts on the second."""
    covariates: Any = None
    treated: Any = None
    clusters: Any = None
    estimand: str = "spillover"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.directed not in (True, False):
            raise ValueError(f"directed must be true or false, not {self.directed!r}.")


@dataclass(frozen=True, kw_only=True)
class RegimeQuery(_Query):
    """Whether the outcome follows another mechanism once some covariate passes a threshold."""

    name: ClassVar[str] = "regime"
    outcome: Any
    covariates: Any
    candidates: Any = None
    """The covariates that may divide the regimes. By default, all."""
    claim: Claim = "associational"
    estimand: str = "regime"


@dataclass(frozen=True)
class OtherQuery:
    """A class of question that a file names and that is not implemented, such as 'temporal'."""

    name: str


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    """What you know of how the data arose. None of it can be checked from the table."""

    randomised: bool = False
    hidden_confounding: bool | None = None
    """False declares that the covariates hold all confounding. None declares nothing."""
    positivity: bool = True
    interference: bool | None = None
    """Whether units affect one another. A static query takes it that they do not."""
    exposure_mapping: bool = True
    """Whether a spillover query's edges and exposure capture all of that."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value not in (True, False, None):
                raise ValueError(f"The assumption {name} must be true or false, not {value!r}.")
