"""What a user runs: the command line and training runs."""
