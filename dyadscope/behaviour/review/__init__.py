"""A person checks the spans of a model's codes that are most worth a look."""
