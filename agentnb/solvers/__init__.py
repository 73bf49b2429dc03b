"""The ways to get an edit out of a model."""
