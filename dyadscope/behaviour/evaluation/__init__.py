"""Measures of a coding, and agreement between two."""
