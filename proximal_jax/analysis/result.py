"""What an analysis gives back: an answer, or a refusal."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from proximal_jax.contract.status import Objection, Status
from proximal_jax.views.summary import summarise


@dataclass(frozen=True)
class AverageEffect:
    estimate: float
    lower: float | None = None
    upper: float | None = None
    """Both are None where the method gives no interval, and infinite where it is unbounded."""
    kind: str | None = None
    """What sort of interval the bounds are, where there is one."""


@dataclass(frozen=True)
class Opinion:
    """One expert's own average effect, and its weight in the blend."""

    estimate: float
    weight: float
    shape_weight: float
    """In how the effect varies about its average."""
    standard_error: float | None = None


@dataclass(frozen=True)
class Regime:
    """Whether the outcome's mechanism changes and, if so, where and how."""

    changes: bool
    variable: str | None = None
    threshold: float | str | None = None
    """In the variable's own units or, if it is text, the level that stands apart."""
    kind: str | None = None
    """'slopes', with or without a jump; 'intercept' alone; or 'variance'."""
    slopes: list[str] = field(default_factory=list)
    """The covariates whose slopes clearly change."""
    is_level: bool = False
    """Whether the threshold is a level of text, and not a number or a date."""


def _finite(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


@dataclass(frozen=True)
class Result:
    status: Status
    method: str
    columns: dict[str, list[str]]
    n_rows: int
    n_treated: int | None
    assumptions: tuple[str, ...]
    """Declared, and not tested."""
    notes: tuple[str, ...]
    """What was done to the data."""
    ate: AverageEffect | None = None
    att: AverageEffect | None = None
    """The average effect on the treated."""
    experts: dict[str, Opinion] = field(default_factory=dict)
    sensitivity: dict[str, AverageEffect] = field(default_factory=dict)
    cautions: tuple[str, ...] = ()
    reductions: tuple[str, ...] = ()
    """How a table larger than the method's own range was brought within it."""
    diagnostics: dict[str, Any] = field(default_factory=dict)
    reason: str | None = None
    remedy: str | None = None
    query: str = "proximal"
    claim: str = "interventional"
    spillover: AverageEffect | None = None
    association: AverageEffect | None = None
    """What an associational query gets, in place of `ate` or `spillover`."""
    regime: Regime | None = None

    @property
    def effect(self) -> AverageEffect | None:
        """Whichever of `ate`, `spillover` and `association` the query asked for."""
        return self.ate or self.spillover or self.association

    def to_dict(self) -> dict[str, Any]:
        return _finite(asdict(self)) | {"status": self.status.value}

    def summary(self) -> str:
        return summarise(self.to_dict())

    def __str__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        """For notebooks. Jinja2 is imported only when one asks."""
        from proximal_jax.views.markup import card

        return card(self.to_dict())


class Refusal(ValueError):
    """The data cannot answer the question. `result` says why, and what would resolve it."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return f"{self.result.status}: {self.result.reason} {self.result.remedy}"


def refusal(result: Result, objection: Objection) -> Refusal:
    return Refusal(replace(result, **objection._asdict()))


def admitted(result: Result, objection: Objection | None) -> Result:
    if objection:
        raise refusal(result, objection)
    return result
