"""The TabICLv2 regressor on our backbone, for the paper's TabICL learners."""

from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Float
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from baselines.base import Unavailable
from proximal_jax.compilation import private_cache
from proximal_jax.layers.parameters import Parameters
from proximal_jax.network.config import NetworkConfig
from proximal_jax.network.inference import PaddedNetwork, query_chunks
from proximal_jax.network.tabicl import as_regressor
from proximal_jax.weights.torch_file import read_torch_file

REPOSITORY, FILE_NAME = "jingang/TabICL", "tabicl-regressor-v2-20260212.ckpt"


def read_checkpoint(path: str | Path | None = None) -> Any:
    """A local `.ckpt` or, by default, the released regressor from Hugging Face or its cache."""
    if path is None:
        from huggingface_hub import hf_hub_download

        try:
            path = hf_hub_download(REPOSITORY, FILE_NAME)
        except Exception as error:  # Its HTTP client has errors of its own, for proxies say.
            raise ValueError(
                f"Could not fetch {FILE_NAME} from huggingface.co/{REPOSITORY} "
                f"({type(error).__name__}). Download it yourself, and give its path."
            ) from error
    return read_torch_file(Path(path))


@lru_cache(maxsize=1)
def _load(checkpoint: str | Path | None) -> tuple[NetworkConfig, Parameters]:
    """Meta-learners fit many regressors, which can all share one copy of the weights."""
    try:
        ported = as_regressor(read_checkpoint(checkpoint))
    except (ValueError, OSError) as error:
        raise Unavailable(f"TabICL's weights are unavailable. {error}") from error
    return ported.config, jax.device_put(ported.parameters)


class TabICLRegressor(RegressorMixin, BaseEstimator):
    """In-context regression on numeric columns.

    Args:
        checkpoint: A TabICLv2 `.ckpt`. By default, the released one is fetched.
        n_estimators: Views to average. Each orders the columns afresh, and every second one
            makes them more normal with a Yeo-Johnson transform. The first is the table as given.
        random_state: Seed of the column orders.
    """

    def __init__(
        self,
        checkpoint: str | Path | None = None,
        n_estimators: int = 8,
        random_state: int | None = 0,
    ) -> None:
        self.checkpoint = checkpoint
        self.n_estimators = n_estimators
        self.random_state = random_state

    @private_cache()
    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        rng = np.random.default_rng(self.random_state)
        self.network_ = PaddedNetwork(*_load(self.checkpoint), n_covariates=X.shape[1])
        self.target_ = StandardScaler().fit(y[:, None])
        outcome, arms, none = (
            self.target_.transform(y[:, None])[:, 0],
            np.zeros(len(y), bool),
            X[:, :0],
        )
        scalers = [
            StandardScaler().fit(X),
            make_pipeline(StandardScaler(), PowerTransformer()).fit(X),
        ]
        self.views_ = []
        for view in range(self.n_estimators):
            scaler, order = scalers[view % 2], rng.permutation(X.shape[1]) if view else slice(None)
            context = self.network_.encode(
                [scaler.transform(X)[:, order], none, none], arms, outcome
            )
            self.views_.append((scaler, order, context))
        return self

    @private_cache()
    def predict(self, X: Any) -> Float[np.ndarray, " rows"]:
        """The mean of the predicted quantiles."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        means = [
            np.concatenate(
                [
                    self.network_.decode(context, chunk).logits.mean(axis=1)
                    for chunk in query_chunks(scaler.transform(X)[:, order])
                ]
            )
            for scaler, order, context in self.views_
        ]
        return self.target_.inverse_transform(np.mean(means, axis=0)[:, None])[:, 0]
