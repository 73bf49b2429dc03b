"""Readers of events: terminal, widget, magic and report."""
