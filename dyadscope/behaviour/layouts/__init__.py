"""The ways in which a behaviour study is laid out on disk."""
