"""Examples as the goal: reading them, running a program on them, and judging its output."""
