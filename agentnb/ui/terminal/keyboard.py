"""What is typed while a run works. Windows echoes nothing until a line is asked for."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_LOCAL_MODES = 3  # Their place in the list of a terminal's attributes.


@contextmanager
def unechoed() -> Iterator[None]:
    """Hide typed keys until the next prompt. An echoed Enter would leave the spinner behind."""
    was_on = _set_echo(on=False)
    try:
        yield
    finally:
        if was_on:
            _set_echo(on=True)


def drop_typeahead() -> None:
    if sys.platform != "win32" and sys.stdin.isatty():
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def _set_echo(*, on: bool) -> bool:
    """Turn the terminal's echo on or off. Returns whether it was on."""
    if sys.platform == "win32" or not _is_ours():
        return False
    import termios

    attributes = termios.tcgetattr(sys.stdin)
    was = attributes[_LOCAL_MODES]
    attributes[_LOCAL_MODES] = was | termios.ECHO if on else was & ~termios.ECHO
    termios.tcsetattr(sys.stdin, termios.TCSANOW, attributes)
    return bool(was & termios.ECHO)


def _is_ours() -> bool:
    """Whether we are in the foreground. A background job that touches the terminal is suspended."""
    try:
        return sys.platform != "win32" and os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except (OSError, ValueError, AttributeError):  # Closed input is None.
        return False
