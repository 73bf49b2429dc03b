"""A project from nothing: one request for each file, and then one for each fault."""
