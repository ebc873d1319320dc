"""Variants of a pretraining config, and the table that compares them."""
