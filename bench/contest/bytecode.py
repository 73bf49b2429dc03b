"""Bytecode for what runs in a box. It can't be saved there, so each start would compile anew."""

import compileall
import re
from functools import cache
from importlib.metadata import distributions


@cache
def compile_installed(package: str) -> None:
    """The package and all that it depends on. pip does this as it installs, but uv does not."""
    waiting, seen = {package}, set()
    while waiting:
        seen.add(name := waiting.pop())
        for installed in distributions(name=name):
            for file in installed.files or ():
                if file.suffix == ".py":
                    compileall.compile_file(file.locate(), quiet=2)
            needs = [
                line for line in installed.requires or () if "extra" not in line.partition(";")[2]
            ]
            waiting |= {re.split(r"[^\w.-]", line)[0] for line in needs} - seen


def compile_checks() -> None:
    """What the tasks' checks import."""
    compile_installed("pytest")
    compile_installed("pandas")
