"""Frames and sound at the second that a player shows them."""
