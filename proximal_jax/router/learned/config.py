"""The router's sizes."""

from dataclasses import dataclass

from proximal_jax.router.learned.brief import ROWS


@dataclass(frozen=True)
class RouterConfig:
    """The defaults are the CWFM paper's, where it gives them."""

    cell_width: int = 96
    blocks: int = 3
    """Of the cell encoder. With none, the router hears only the experts and a few facts."""
    heads: int = 4
    attended_rows: int = ROWS
    inducing_points: int = 16
    mechanism_experts: int = 4
    active_experts: int = 2
    width: int = 192
    """Of the episode's representation."""
    particles: int = 6
    hears_experts: bool = True
    """If not, it routes from the cells alone, as the paper's does."""

    def __post_init__(self) -> None:
        if (
            self.blocks < 0
            or min(x for name, x in vars(self).items() if name not in ("blocks", "hears_experts"))
            < 1
        ):
            raise ValueError("The router's sizes must be at least 1, and blocks not negative.")
        if self.cell_width % self.heads or self.active_experts > self.mechanism_experts:
            raise ValueError(
                "heads must divide cell_width, and active_experts be at most mechanism_experts."
            )
        if self.attended_rows > ROWS:
            raise ValueError(f"attended_rows is at most {ROWS}, not {self.attended_rows}.")
