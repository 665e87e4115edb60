"""The kinds of feature. A new one is a module here and a line in the catalogue."""
