"""One run: its configuration, state, budget and ending."""
