"""Finding and reading a gaze study's files."""
