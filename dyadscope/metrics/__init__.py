"""Scores and their intervals. An undefined metric is NaN, never 0."""
