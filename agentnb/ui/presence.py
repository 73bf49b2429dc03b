"""Who is on the other side: a person at a terminal, a notebook, or nobody."""

import sys
from typing import Any


def at_a_terminal() -> bool:
    """Whether a person can both read a question and answer it."""
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stdout.isatty()


def ipython() -> Any:
    """The running IPython shell, if any. A script does not pay for importing IPython."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def in_notebook() -> bool:
    return hasattr(ipython(), "kernel")
