"""Classifying participants from their gaze."""
