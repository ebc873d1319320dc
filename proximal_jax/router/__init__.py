"""Blending the experts, and calibrating the intervals."""
