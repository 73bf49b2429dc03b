"""A command or a Python function as the goal."""

import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from agentnb.goals.spec import Description, GoalOptions

if TYPE_CHECKING:
    from agentnb.verify.goal import EvalContext, Goal, Protected


@dataclass(frozen=True)
class CheckOptions(GoalOptions):
    """The check must pass."""

    def is_chosen(self) -> bool:
        return bool(self.check)

    def checked(self, root: Path) -> GoalOptions:
        """A check that is only a file's name may have spaces. Quotes tell it from a command."""
        name = str(self.check).strip("'\" ")
        with suppress(OSError):  # A command can be too long for a name.
            if name.lower().endswith(".ipynb") and (root / name).is_file():
                return replace(self, check=shlex.quote(name))
        return self

    def describe(self) -> Description:
        about = f'must print "{self.expect}"' if self.expect else "must pass"
        return Description(str(self.check), about)

    @property
    def keeps_requirements(self) -> bool:
        """Tests that were written first must cover the request."""
        return bool(self.proposed)

    def open(self, context: "EvalContext") -> "Goal":
        from agentnb.goals.check.function import FunctionGoal
        from agentnb.goals.check.goal import CheckGoal

        if "check" in self.functions:
            return FunctionGoal(context.functions[str(self.check)])
        return CheckGoal(str(self.check), context)

    def protected(self, root: Path, request: str) -> "Protected":
        """The tests inside each notebook that the check gives to a grader."""
        from agentnb.verify.goal import Protected
        from agentnb.verify.graders.known import Graders

        if not (paths := Graders(str(self.check), root).notebooks()):
            return Protected()
        from agentnb.goals.notebook.evidence import protected

        books = [protected(root, path) for path in paths]
        return Protected(
            judges=[path for book in books for path in book.judges],
            globs=[glob for book in books for glob in book.globs],
            embedded={path: cells for book in books for path, cells in book.embedded.items()},
        )

    def reachable(self, root: Path) -> tuple[list[str], list[str]]:
        from agentnb.verify.graders.known import Graders

        return [*self.data, *Graders(str(self.check), root).outside()], []
