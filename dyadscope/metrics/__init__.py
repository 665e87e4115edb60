"""Scores and their intervals. An undefined figure is NaN, never 0."""
