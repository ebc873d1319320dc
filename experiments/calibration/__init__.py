"""What `python -m experiments.calibrate` simulates and fits."""
