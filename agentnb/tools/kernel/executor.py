"""Runs inside the sandbox: executes a notebook in a new kernel, and saves the copy that ran.

executor.py NOTEBOOK COPY
"""

import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

# The user's own notebook starts the agent, which must not start another.
_OURS = re.compile(
    r"(?m)^\s*%%?agent\b|\bagentnb\b|\bsetup_colab\b|\bagent\.(run|resume|compete)\("
)
_IN_WORDS = """
import runpy as _runpy, importlib.util as _util
if _util.find_spec("matplotlib"):
    __import__("matplotlib.figure").figure.Figure.__repr__ = _runpy.run_path({!r})["describe"]
"""


def main(path: str, copy: str) -> str | None:
    """Run the notebook. Returns what failed, if anything did."""
    import nbclient
    import nbformat
    from traitlets.config import Config

    book: Any = nbformat.read(path, 4)
    for cell in (cell for cell in book.cells if cell.cell_type == "code"):
        cell.outputs, cell.execution_count = [], None
        cell.source = "" if _OURS.search(cell.source) else cell.source
    os.environ.pop("MPLBACKEND", None)  # So that a plot is an output.
    config = Config()
    if sys.platform != "win32":  # The sandbox may have no network.
        config.KernelManager = Config(transport="ipc", ip=tempfile.mkdtemp() + "/k")
    plots = any(re.search("plot|plt|hist|seaborn", cell.source) for cell in book.cells)
    first = _IN_WORDS.format(str(Path(__file__).with_name("figures.py")))
    options: Any = {
        "extra_arguments": [f"--IPKernelApp.code_to_run={first}"] * plots,
        "config": config,
    }
    folder = str(Path(path).parent)
    try:
        nbclient.execute(book, folder, kernel_name="python3", force_raise_errors=True, **options)
    except nbclient.exceptions.CellExecutionError as error:
        return str(error)
    finally:
        nbformat.write(book, copy)
    for cell in book.cells:  # A `!python` that crashes raises nothing.
        printed = "".join(output.get("text", "") for output in cell.get("outputs", ()))
        if re.search(r"(?m)^\s*!", cell.source) and "Traceback (most recent call last)" in printed:
            return f"A command crashed in this cell:\n{cell.source}\n{printed}"
    print("Every cell ran.")
    return None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
