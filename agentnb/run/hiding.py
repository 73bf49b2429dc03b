"""What a goal opens to a run and keeps from it, and where that can't be made sure."""

from pathlib import Path

from agentnb.events import Goal


def reachable(goal: Goal, root: Path) -> tuple[list[str], list[str]]:
    """The folders of data, and the globs to hide. A competition's labels are in its train table."""
    if not goal.competition:
        return [*goal.data], [*goal.hide]
    from agentnb.goals.competition.files import find_tables

    folder = root / goal.competition.folder
    data = [] if root.is_relative_to(folder) else [str(folder)]
    return [*goal.data, *data], [*goal.hide, str(find_tables(folder).train)]


def hiding_warnings(goal: Goal, sandbox: str) -> list[str]:
    if (goal.hide or goal.competition) and sandbox == "none":
        return [
            "There is no sandbox here, so the labels are hidden from the file tools only. The "
            "model's code could still read them. Install bubblewrap, or read the diff."
        ]
    if goal.hide and not goal.run:
        return [
            "With no --run, any code that the scorer itself runs can read the hidden files. "
            "Give --run the command that makes the result."
        ]
    return []
