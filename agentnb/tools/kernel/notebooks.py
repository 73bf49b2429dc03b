"""Running a notebook file in a new kernel, in the sandbox."""

import json
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

from agentnb.cells import is_notebook, pictures, printed
from agentnb.tools.files.notebook import MAX_NOTEBOOK_BYTES
from agentnb.tools.files.workspace import Workspace
from agentnb.tools.function import register_tool
from agentnb.tools.shell.shell import Shell
from agentnb.tools.tool import MAX_IMAGES, Output, Running, Tool, ToolError

MAX_LOOKED_AT = 2000


def can_run_notebooks() -> bool:
    return bool(find_spec("nbclient") and find_spec("ipykernel"))


@contextmanager
def notebook_command(path: str, shell: Shell) -> Iterator[tuple[str, Path]]:
    """The command that runs it, and where that leaves the copy with the outputs."""
    with tempfile.TemporaryDirectory(dir=shell.scratch, ignore_cleanup_errors=True) as folder:
        shutil.copy(Path(__file__).with_name("figures.py"), folder)
        script = shutil.copy(Path(__file__).with_name("executor.py"), folder)
        copy = Path(folder, "ran.ipynb")
        yield shlex.join([sys.executable, str(script), path, str(copy)]), copy


def cells_in(copy: Path) -> list[dict[str, Any]]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        if not copy.is_symlink() and copy.is_file() and copy.stat().st_size <= MAX_NOTEBOOK_BYTES:
            return [dict(cell) for cell in json.loads(copy.read_bytes())["cells"]]
    return []


def notebook_tools(workspace: Workspace, shell: Shell) -> list[Tool]:
    """The tool that runs notebooks, if the project has any: each tool costs tokens."""
    if not (
        any(map(is_notebook, islice(workspace.files(), MAX_LOOKED_AT))) and can_run_notebooks()
    ):
        return []

    @register_tool(risk="shell")
    def run_notebook(path: str, running: Running, timeout: float = 120) -> Output:
        """Run a notebook's cells and see their outputs."""
        if not is_notebook(name := workspace.relative(workspace.existing(path))):
            raise ToolError(f"{name} is not a notebook. Run it with execute_bash.")
        with notebook_command(name, shell) as (command, copy):
            ran = shell.run(command, running.cancel, timeout=timeout, network=running.approved)
            cells = cells_in(copy)
        shown = [f"Cell {n}:\n{text}" for n, cell in enumerate(cells, 1) if (text := printed(cell))]
        if ran.timed_out:
            shown.append(f"[Killed after {timeout:g} s. Raise timeout.]")
        elif ran.exit_code:
            shown.append(f"[It stopped there.{shell.blame(ran.output)}]" if shown else ran.output)
        images = tuple(image for cell in cells for image in pictures(cell))[-MAX_IMAGES:]
        return Output(not ran.exit_code, "\n".join(shown) or "Every cell ran.", images)

    run_notebook.command_of = lambda given: f"jupyter execute {shlex.quote(given['path'])}"
    return [run_notebook]
