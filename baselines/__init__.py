"""Comparison methods, behind the same `fit` and `predict` as the product."""

from baselines.backdoor import SLearner, TLearner, XLearner
from baselines.causalpfn import CausalPFN
from baselines.kpv import KPV
from baselines.linear import OLS, ProximalTwoStage
from baselines.nmmr import NMMR
from baselines.p_learner import PLearner
from baselines.pmmr import PMMR

__all__ = [
    "KPV",
    "NMMR",
    "OLS",
    "PMMR",
    "CausalPFN",
    "PLearner",
    "ProximalTwoStage",
    "SLearner",
    "TLearner",
    "XLearner",
]
