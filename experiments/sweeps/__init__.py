"""Sweeps in W&B's format: the shipped files, and running them on this machine."""
