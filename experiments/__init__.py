"""Pretraining, export and benchmarks. Each command is `python -m experiments.NAME`."""
