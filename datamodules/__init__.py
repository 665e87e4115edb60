"""LightningDataModules, windows and batches."""
