"""Behaviour studies: coded events, and the bouts that a model finds."""
