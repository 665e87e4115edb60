"""The tables, plots and text of the gaze reports."""
