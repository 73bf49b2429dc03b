"""Running commands: the tool, what a command would do, and its processes."""
