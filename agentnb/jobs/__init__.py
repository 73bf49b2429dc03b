"""Whole pieces of work: a competition, and runs on Kaggle's batch kernels."""
