"""A competition as the goal: its tables, the split, the starter and the metric."""
