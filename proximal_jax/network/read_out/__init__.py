"""Regression and a proximal bridge, solved in closed form inside the network's forward pass."""
