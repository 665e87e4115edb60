"""Gaze: trackers, faces, sequences, studies and baselines."""
