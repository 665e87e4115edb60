"""Plain PyTorch networks, which load without Lightning."""
