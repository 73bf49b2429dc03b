"""The error that users see."""


class AgentError(Exception):
    """Something the user can mend. The message is one line, and says what to do next."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [f"agentnb: {self}"]
