"""The machine that serves the model."""
