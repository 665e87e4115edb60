"""Behaviour localization: a training run, and prediction from one."""
