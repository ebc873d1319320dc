"""Estimators of an effect under hidden confounding, from a `Study` with proxies."""
