"""Everything that draws on a terminal with rich."""

from agentnb.ui.terminal.view import TerminalView

__all__ = ["TerminalView"]
