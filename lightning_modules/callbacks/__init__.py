"""Metrics, checkpoints and progress."""
