"""Running one check, be it a command, a notebook or a Python function."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from agentnb.errors import AgentError
from agentnb.events import Tally
from agentnb.halt import Halt
from agentnb.loop.frozen import project_files
from agentnb.loop.tally import read_tally
from agentnb.tools.shell import Shell

_RUNNER = re.compile(r"\s*(?:\S*python[\d.]* -m )?(?:pytest|unittest)\b(?!.*(?:--version|--help))")
_MISSING = re.compile(
    r"(?<![^\s:])([^\s:]+): (?:command )?not found|: ([^\s:]+): No such file"
    r"|(?<!\S)'(\S+)' is not recognized"
)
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
print("Every cell ran.")
"""


@dataclass(frozen=True)
class Ran:
    exit_code: int
    output: str
    tally: Tally | None = None


def run_command(command: str, shell: Shell, root: Path, halt: Halt, seconds: float) -> Ran:
    _remove_bytecode(root)
    report = shell.scratch / "report.xml"
    report.unlink(missing_ok=True)
    options = [f"--junitxml={report}", "-o", f"cache_dir={shell.scratch / 'pytest'}"]
    env = {
        "PYTEST_ADDOPTS": f"{os.environ.get('PYTEST_ADDOPTS', '')} {shlex.join(options)}",
        "IPYTHONDIR": str(shell.scratch / "ipython"),
    }
    ran = shell.run(_as_run(command, shell), halt, timeout=seconds, env=env)
    output = re.sub(r"(?m)^-+ generated xml file: .*\n", "", ran.output)
    output = re.sub(r"\x1b\[[0-9;]*m", "", output)
    if ran.timed_out:
        return Ran(
            124, f"{output}\nThe check timed out after {seconds:g} s. Is there an endless loop?"
        )
    return Ran(ran.exit_code, output, read_tally(output, report))


def run_function(check: Callable[[], object]) -> Ran:
    """It passes by returning True, or by returning nothing: a function of plain asserts."""
    try:
        answer = check()
    except (Exception, SystemExit) as error:
        frames = error.__traceback__.tb_next if error.__traceback__ else None
        return Ran(1, "".join(traceback.format_exception(type(error), error, frames)))
    if isinstance(answer, str):  # Never truthy by accident: text says what is wrong.
        return Ran(1, answer or "The check returned an empty string.")
    passed = answer is None or bool(answer)
    return Ran(0 if passed else 1, "" if answer is None else f"The check returned {answer!r}.")


def names_runner(command: str) -> bool:
    return bool(_RUNNER.match(command))


def missing_program(ran: Ran, prompt: str) -> str | None:
    """The program that the check needs and can't find, unless making it is the task."""
    if module := re.fullmatch(r".*python[\d.exe]*: No module named (pytest)\s*", ran.output):
        return module[1]
    if ran.exit_code not in (127, 9009) and "is not recognized as" not in ran.output:
        return None
    found = _MISSING.search(ran.output)
    program = "".join(found.groups("")) if found else None
    return None if program and "/" in program and Path(program).name in prompt else program


def find_test_command(root: Path) -> str | None:
    """The project's own test command, if it plainly has one."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        script = json.loads((root / "package.json").read_bytes())["scripts"]["test"]
        if "no test specified" not in script and shutil.which("npm"):
            return "npm test"
    for marker, command in (("Cargo.toml", "cargo test --offline"), ("go.mod", "go test ./...")):
        if (root / marker).is_file() and shutil.which(command.split()[0]):
            return command
    if any(re.search(r"(^|/)test_[^/]*\.py$|_test\.py$", path) for path in project_files(root)):
        python = "python" if shutil.which("python") else "python3"
        if find_spec("pytest") or shutil.which("pytest"):
            return f"{python} -m pytest -q" if _has_pytest(python) else "pytest -q"
        return f"{python} -m unittest"
    with suppress(OSError):
        if re.search(rb"(?m)^test *:", (root / "Makefile").read_bytes()) and shutil.which("make"):
            return "make test"
    return None


def _has_pytest(python: str) -> bool:
    """`python -m pytest` is the better form: it puts the workspace on the import path."""
    program = shutil.which(python) or sys.executable
    return any(Path(program).parent.glob("pytest*")) or not shutil.which("pytest")


def is_notebook(check: str, root: Path) -> bool:
    name = check.strip("'\" ")
    return name.lower().endswith(".ipynb") and (" " not in name or (root / name).is_file())


def notebook_command(check: str) -> str:
    """How a notebook goal is named in events: as a command, it could be nothing else."""
    if not (find_spec("nbclient") and find_spec("ipykernel")):
        raise AgentError("A notebook as the check needs `pip install nbclient ipykernel`.")
    return shlex.quote(check.strip("'\" "))


def _as_run(command: str, shell: Shell) -> str:
    if not re.fullmatch(r"('[^']+|\S+)\.ipynb'?", command, re.IGNORECASE):
        return command
    script, notebook = shell.scratch / "run_notebook.py", command.strip("'")
    script.unlink(missing_ok=True)
    script.write_text(_RUN_NOTEBOOK, encoding="utf-8")
    words = [sys.executable, str(script), notebook, str(Path(notebook).parent)]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _remove_bytecode(root: Path) -> None:
    """Two edits of the same size within a second look alike to Python's cache."""
    for path in project_files(root):
        if path.endswith(".pyc") and "__pycache__/" in path:
            with suppress(OSError):
                (root / path).unlink()
