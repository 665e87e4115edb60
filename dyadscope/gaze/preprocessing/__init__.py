"""From raw gaze and faces to the windows that a model reads."""
