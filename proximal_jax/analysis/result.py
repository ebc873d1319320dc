"""What an analysis gives back: an answer, or a refusal."""

from dataclasses import asdict, dataclass, field
from typing import Any

from proximal_jax.contract.status import Status
from proximal_jax.views.summary import summarise


@dataclass(frozen=True)
class AverageEffect:
    estimate: float
    lower: float | None = None
    upper: float | None = None
    kind: str | None = None
    """What sort of interval the bounds are, where there is one."""


@dataclass(frozen=True)
class Result:
    status: Status
    method: str
    columns: dict[str, list[str]]
    n_rows: int
    n_treated: int
    assumptions: tuple[str, ...]
    """Declared by naming the proxies, and not tested."""
    notes: tuple[str, ...]
    """What was done to the data."""
    ate: AverageEffect | None = None
    reductions: tuple[str, ...] = ()
    """How a table larger than the method's own range was brought within it."""
    diagnostics: dict[str, Any] = field(default_factory=dict)
    reason: str | None = None
    remedy: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"status": self.status.value}

    def summary(self) -> str:
        return summarise(self.to_dict())


class Refusal(ValueError):
    """The data cannot answer the question. `result` says why, and what would resolve it."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return f"{self.result.status}: {self.result.reason} {self.result.remedy}"
