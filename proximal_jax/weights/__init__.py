"""Weights files, and the one that ships with the package."""
