"""The tools that read, search and edit files, and the workspace that bounds them."""
