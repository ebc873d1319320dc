"""The ProximalFM network: three stages, a histogram posterior and its loss."""
