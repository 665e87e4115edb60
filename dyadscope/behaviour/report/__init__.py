"""The tables, plots and text of a behaviour report."""
