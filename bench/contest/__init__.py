"""Coding agents against each other, on one model: `python -m bench.contest --help`."""
