"""The frozen plan of the router's evaluation."""

from dataclasses import dataclass

from experiments.configuration import BUNDLED

FROZEN = BUNDLED / "protocols" / "router.toml"


@dataclass(frozen=True)
class Appliances:
    covariates: tuple[str, ...]
    units: int
    calibration: int
    test: int


@dataclass(frozen=True)
class Protocol:
    weights_sha256: str
    standards_sha256: str
    level: float
    bootstrap: dict[str, int]
    tables: dict[str, int]
    scenarios: dict[str, tuple[str, ...]]
    long_units: tuple[int, ...]
    appliances: Appliances
