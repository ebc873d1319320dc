"""Experts for one average effect under measured confounding: of a treatment, or of a spillover."""
