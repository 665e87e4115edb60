"""The study as labs keep it: recordings.csv, the coders' own files, and a code map in study.yaml."""
