"""One module for each command. Its docstring is its help, and `main(args)` runs it."""
