"""Flax parts that are not particular to one network."""
