"""Tools for the live kernel of a notebook."""
