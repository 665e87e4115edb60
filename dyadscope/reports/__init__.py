"""Tables for the terminal and single-file HTML reports."""
