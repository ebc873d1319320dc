"""A family of interpretable models in which confounding is usually strong."""
