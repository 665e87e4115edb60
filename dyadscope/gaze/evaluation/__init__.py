"""Splits, the vote, baselines, confounds and a study's descriptive measures."""
