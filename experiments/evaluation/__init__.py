"""Fit methods on designs, store each episode's scores, and write tables and plots from them."""
