"""The cycle: goal, state, action, verification, stop."""
