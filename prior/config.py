"""Settings of the prior. The defaults are tables B.1 and B.2 of the ProximalFM paper."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FamilyWeights:
    """Relative frequency of each family of causal models."""

    paper: float = 1.0
    structured: float = 0.0

    def __post_init__(self) -> None:
        if min(self.paper, self.structured) < 0 or self.paper + self.structured == 0:
            raise ValueError(f"Family weights must be non-negative and not all zero, got {self}.")


@dataclass(frozen=True)
class PaperFamilyConfig:
    """The family of random multilayer perceptrons."""

    padded_widths: tuple[int, ...] = (16, 32, 64, 128, 256)
    """A mechanism runs at the smallest of these that holds it. Wider draws are cut to the last."""
    max_depth: int = 12
    dither: float = 1e-3
    """Standard deviation of the noise added in every layer."""
    max_categories: int = 50
    categorical_cover: float = 0.5
    """Chance that a categorical confounder's matching proxy is categorical too."""
    max_attempts: int = 50
    categorical_completeness: bool = True
    confounding_control: bool = True
    edge_subsampling: bool = True

    def __post_init__(self) -> None:
        if not self.padded_widths or list(self.padded_widths) != sorted(set(self.padded_widths)):
            raise ValueError(f"padded_widths must be increasing, got {self.padded_widths}.")
        if self.max_depth < 2:
            raise ValueError(f"max_depth must be at least 2, got {self.max_depth}.")


@dataclass(frozen=True)
class StructuredFamilyConfig:
    """The family of interpretable models."""

    complications: float = 0.0
    """Chance of each of four: confounding that varies with the covariates, a treatment rule on a
    proxy, curved confounding behind linear proxies, and a column whose order means little."""

    def __post_init__(self) -> None:
        if not 0 <= self.complications <= 1:
            raise ValueError(f"complications must lie between 0 and 1, got {self.complications}.")


@dataclass(frozen=True)
class PriorConfig:
    """The distribution over structural causal models."""

    families: FamilyWeights = FamilyWeights()
    max_covariates: int = 10
    max_confounders: int = 10
    max_proxies: int = 10
    """Most columns in each of the two proxy blocks."""
    dimension_heuristic: bool = True
    """Give each proxy block at least as many columns as there are confounders."""
    propensity_floor: float = 1e-3
    calibration_rows: int = 2048
    """Size of the separate sample that fixes each model's internal statistics."""
    paper: PaperFamilyConfig = PaperFamilyConfig()
    structured: StructuredFamilyConfig = StructuredFamilyConfig()

    def __post_init__(self) -> None:
        if not 1 <= self.max_confounders <= self.max_proxies:
            raise ValueError(
                f"max_confounders={self.max_confounders} must lie between 1 and "
                f"max_proxies={self.max_proxies}."
            )
        if self.max_covariates < 1:
            raise ValueError(f"max_covariates must be at least 1, got {self.max_covariates}.")

    @property
    def block_size(self) -> int:
        """Columns that every block of variables is padded to inside a simulator."""
        return max(self.max_covariates, self.max_proxies, 2)
