"""Starting, reading and ending the processes of a command."""
