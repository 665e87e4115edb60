"""From a network's step outputs to ranked detections and final bouts."""
