"""Pretraining ProximalFM, as a task for the trainer."""
