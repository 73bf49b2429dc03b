"""A notebook as the goal: it must run from top to bottom in a new kernel."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from agentnb.errors import AgentError
from agentnb.events import Evaluation
from agentnb.goals.command import CommandGoal
from agentnb.goals.goal import CheckArgument, Goal, Site
from agentnb.tools.kernel.notebooks import can_run_notebooks, cells_in, notebook_command


@dataclass(frozen=True)
class NotebookGoal(Goal):
    path: str
    site: Site

    @classmethod
    def of(cls, check: CheckArgument, site: Site) -> Goal | None:
        named = isinstance(check, str) and re.fullmatch(r"(?i)('[^']+|\S+)\.ipynb'?", check)
        return cls(named[0].strip("'"), site) if named else None

    def evaluate(self) -> Evaluation:
        """Run the notebook. The score is the cells that ran, so that each one mended is a gain."""
        with notebook_command(self.path, self.site.shell) as (command, copy):
            result = CommandGoal(command, self.site).evaluate()
            ran = sum(bool(cell.get("execution_count")) for cell in cells_in(copy))
        return result if result.score is None else result.model_copy(update={"score": ran})


def quoted_if_notebook(check: str, root: Path) -> str:
    """How a check is named in events. In quotes, a notebook's name can't be taken for a command."""
    name = check.strip("'\" ")
    if not name.lower().endswith(".ipynb") or (" " in name and not (root / name).is_file()):
        return check
    if not can_run_notebooks():
        raise AgentError("A notebook as the check needs `pip install nbclient ipykernel`.")
    return shlex.quote(name)
