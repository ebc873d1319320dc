"""Simulated tables and stored benchmark results, which `experiments` exports."""

from pathlib import Path

CASES = Path(__file__).with_name("cases")
ATLAS = Path(__file__).with_name("atlas")
"""Each file has the columns benchmark, setting, method, metric and value."""
