"""The ProximalFM paper's family: a random multilayer perceptron at each node (appendix B)."""
