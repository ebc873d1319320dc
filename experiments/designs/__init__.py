"""Simulated tables with known effects, for testing estimators. None is a training prior."""
