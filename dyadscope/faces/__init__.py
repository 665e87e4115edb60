"""Finding faces in a video, following them, and telling one person's from another's."""
