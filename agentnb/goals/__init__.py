"""What decides "done": goals, what test runners report, and the files that are frozen."""
