import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture
def causalpfn_package(monkeypatch):
    package = SimpleNamespace(CATEEstimator=FakeCATEEstimator)
    monkeypatch.setitem(sys.modules, "causalpfn", package)


class FakeCATEEstimator:
    """The interface of causalpfn 0.1.5, over a linear regression for each arm."""

    def __init__(self, device, model_path="vdblm/causalpfn"):
        self.model_path = model_path

    def load_model(self):
        if self.model_path != "vdblm/causalpfn":
            Path(self.model_path).read_bytes()

    def fit(self, X, t, y):
        assert X.dtype == t.dtype == y.dtype == np.float32
        control, treated = (
            np.linalg.lstsq(np.insert(X[t == arm], 0, 1, axis=1), y[t == arm])[0] for arm in (0, 1)
        )
        self.weights = treated - control
        return self

    def estimate_cate(self, X):
        return self.weights[0] + X @ self.weights[1:]
