"""Comparison methods, behind the same `fit` and `predict` as the product."""
