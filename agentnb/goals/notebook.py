"""A notebook as the goal: it must run from top to bottom in a new kernel."""

import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from agentnb.errors import AgentError
from agentnb.events import Evaluation
from agentnb.goals.command import CommandGoal
from agentnb.goals.goal import CheckArgument, Goal, Site

# ipc, because the sandbox may have no network.
_RUN_NOTEBOOK = """
import sys, tempfile, nbclient, nbformat, traitlets.config
ipc = {"transport": "ipc", "ip": tempfile.mkdtemp() + "/k"} if sys.platform != "win32" else {}
book, config = nbformat.read(sys.argv[1], 4), traitlets.config.Config(KernelManager=ipc)
try:
    nbclient.execute(
        book, sys.argv[2], config=config, kernel_name="python3", force_raise_errors=True
    )
except nbclient.exceptions.CellExecutionError as error:
    sys.exit(str(error))
for cell in book.cells:  # A `!python` that crashes raises nothing.
    printed = "".join(output.get("text", "") for output in cell.get("outputs", ()))
    is_command = any(line.lstrip().startswith("!") for line in cell.source.splitlines())
    if is_command and "Traceback (most recent call last)" in printed:
        sys.exit(f"A command crashed in this cell:\\n{cell.source}\\n{printed}")
print("Every cell ran.")
"""


@dataclass(frozen=True)
class NotebookGoal(Goal):
    path: str
    site: Site

    @classmethod
    def of(cls, check: CheckArgument, site: Site) -> Goal | None:
        named = isinstance(check, str) and re.fullmatch(r"(?i)('[^']+|\S+)\.ipynb'?", check)
        return cls(named[0].strip("'"), site) if named else None

    def evaluate(self) -> Evaluation:
        script = self.site.shell.scratch / "run_notebook.py"
        script.unlink(missing_ok=True)
        script.write_text(_RUN_NOTEBOOK, encoding="utf-8")
        words = [sys.executable, str(script), self.path, str(Path(self.path).parent)]
        command = subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
        return CommandGoal(command, self.site).evaluate()


def quoted_if_notebook(check: str, root: Path) -> str:
    """How a check is named in events. In quotes, a notebook's name can't be taken for a command."""
    name = check.strip("'\" ")
    if not name.lower().endswith(".ipynb") or (" " in name and not (root / name).is_file()):
        return check
    if not (find_spec("nbclient") and find_spec("ipykernel")):
        raise AgentError("A notebook as the check needs `pip install nbclient ipykernel`.")
    return shlex.quote(name)
