"""The papers' tables, from sweeps."""
