"""The field's library: studies, file formats, features, metrics, reports and simulation."""

__version__ = "0.1.0"
