"""CausalPFN, through its authors' package."""

from pathlib import Path

import numpy as np

from baselines.backdoor import Backdoor
from baselines.base import Mask, Unavailable, Vector
from proximal_jax.study.coding import Matrix


class CausalPFN(Backdoor):
    """A pretrained network that assumes no hidden confounder. It needs the `causalpfn` extra.

    Args:
        checkpoint: Its weights, which the package unpickles: use a file that you trust.
            By default, it fetches the released ones.
        device: A PyTorch device.

    The other arguments are those of `TLearner`.
    """

    method = "causalpfn"

    def __init__(
        self,
        *,
        use_proxies: bool = False,
        marginalisation: str = "knn",
        neighbours: int = 16,
        kernel_scale: float = 1.0,
        checkpoint: str | Path | None = None,
        device: str = "cpu",
    ) -> None:
        self.use_proxies = use_proxies
        self.marginalisation = marginalisation
        self.neighbours = neighbours
        self.kernel_scale = kernel_scale
        self.checkpoint = checkpoint
        self.device = device

    def _adjust(self, features: Matrix, treatment: Mask, outcome: Vector) -> None:
        try:
            from causalpfn import CATEEstimator
        except ImportError as error:
            raise Unavailable("CausalPFN needs `pip install 'proximal-jax[causalpfn]'`.") from error
        self.model_ = CATEEstimator(device=self.device)
        if self.checkpoint is not None:
            # The package would take a relative path that is missing for a name on Hugging Face.
            self.model_.model_path = str(Path(self.checkpoint).absolute())
        try:
            self.model_.load_model()
        except Exception as error:  # The hub's client and PyTorch each have errors of their own.
            raise Unavailable(
                f"Could not load CausalPFN from {self.model_.model_path} ({type(error).__name__})."
            ) from error
        self.model_.fit(*(x.astype(np.float32) for x in (features, treatment, outcome)))

    def _contrast(self, features: Matrix) -> Vector:
        return self.model_.estimate_cate(features.astype(np.float32)).astype(np.float64)
