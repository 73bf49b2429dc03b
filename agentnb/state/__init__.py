"""Journals, checkpoints, memory, and their mirror in a store."""
