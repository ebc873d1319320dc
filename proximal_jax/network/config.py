"""Sizes of the network. The defaults are table C.1 of the ProximalFM paper."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOutConfig:
    """A regression and a bridge, solved inside the forward pass. The paper's network has none."""

    rounds: int = 0
    """How often it is solved, with its priors reset in between. 0 leaves it out."""
    width: int = 32
    bridge: bool = True
    """Correct the regression for noise in the proxies."""
    attended_rows: int = 2048
    """The read-out uses every row, and the transformer an even sample of at most this many.
    0 leaves the transformer out."""

    def __post_init__(self) -> None:
        if min(self.rounds, self.attended_rows, self.width - 1) < 0:
            raise ValueError(f"No count may be negative, nor the width zero, got {self}.")


@dataclass(frozen=True)
class NetworkConfig:
    width: int = 128
    """Size of a cell's embedding. The in-context stage is `cls_tokens` times as wide."""
    expansion: int = 2
    column_blocks: int = 3
    column_heads: int = 8
    inducing_points: int = 128
    row_blocks: int = 3
    row_heads: int = 8
    cls_tokens: int = 4
    rope_base: float = 100_000.0
    context_blocks: int = 12
    context_heads: int = 8
    softmax_hidden: int = 64
    """Hidden units in the scalable softmax."""
    group_offsets: tuple[int, ...] = (1, 2, 4)
    """A token holds the columns this far from it, within its role. (0, 0, 0) is one per token."""
    role_embeddings: bool = True
    bins: int = 2000
    effect_range: float = 5.0
    """The bins span this many standard deviations of the outcome on each side of zero or,
    with a read-out, this many of its scales on each side of its estimate."""
    treatment_aware: bool = True
    """Each arm embeds the outcome along its own direction. If not, an arm only adds an offset."""
    read_out: ReadOutConfig = ReadOutConfig()

    def __post_init__(self) -> None:
        sizes = {name: size for name, size in vars(self).items() if type(size) in (int, float)}
        if bad := [name for name, size in sizes.items() if size <= 0]:
            raise ValueError(f"{', '.join(bad)} must be positive.")
        for name, width, multiple in [
            ("column_heads", self.width, self.column_heads),
            ("row_heads", self.width, 2 * self.row_heads),
            ("context_heads", self.context_width, self.context_heads),
        ]:
            if width % multiple:
                raise ValueError(
                    f"{name}={getattr(self, name)} needs a width that is a multiple of "
                    f"{multiple}, not {width}."
                )

    @property
    def context_width(self) -> int:
        return self.width * self.cls_tokens

    @property
    def has_read_out(self) -> bool:
        return self.read_out.rounds > 0

    @property
    def has_backbone(self) -> bool:
        return self.read_out.attended_rows > 0 or not self.has_read_out

    def require_same(
        self, other: "NetworkConfig", source: str, ignore: tuple[str, ...] = ()
    ) -> None:
        """Raise unless weights from `source`, made for `other`, mean the same in this network."""
        names = [name for name in vars(self) if name not in ignore]
        if changed := [name for name in names if getattr(self, name) != getattr(other, name)]:
            settings = ", ".join(f"{name}={getattr(other, name)}" for name in changed)
            raise ValueError(f"{source} is another network, with {settings}.")
