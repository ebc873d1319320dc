"""What `python -m experiments.speed` times: our code, and PyTorch doing the same work."""
