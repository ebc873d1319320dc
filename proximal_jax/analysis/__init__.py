"""The estimator classes, and the result that they give."""
