"""Weights & Biases: what may be sent, and the one place that sends it."""
