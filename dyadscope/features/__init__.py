"""Feature sequences, stored or extracted from video."""
