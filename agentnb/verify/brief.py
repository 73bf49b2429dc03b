"""What a model is shown of one part of a goal, and nothing of the others."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Brief:
    """One part, with the lines of one file that an answer replaces.

    Lines count from 0, in the file's text as the file tools show it: for a notebook, its cells.
    The new lines are `lead`, then what the model writes. Where more code is given, the model fills
    the gap before each piece of `between`, and `tail` comes last.
    """

    part: str
    path: str
    lines: range  # The code that it may change.
    lead: str = ""  # What is given of the answer, such as a signature.
    between: tuple[str, ...] = ()
    tail: str = ""
    background: str = ""  # What the handout says of all its parts.
    statement: str = ""  # Its own section of the handout.
    setting: str = ""  # The code that it depends on, which runs before it.
    wider_setting: str = ""  # The same, with finished parts that its statement does not name.
    tests: str = ""
    failure: str = ""
    is_unwritten: bool = True  # Its code is a stub, or an earlier answer of the model's.
    needs: tuple[str, ...] = ()  # The failing parts that it depends on.
