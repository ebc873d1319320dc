"""Comparison methods, behind the same `fit` and `predict` as the product."""

from baselines.linear import OLS, ProximalTwoStage

__all__ = ["OLS", "ProximalTwoStage"]
