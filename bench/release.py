"""The first release, which benchmarks stand beside. It comes from this checkout's history."""

import shutil
import subprocess
from pathlib import Path

from agentnb.errors import AgentError
from agentnb.settings import folder

COMMIT = "8e04063"


def release_folder() -> Path:
    """A folder to put first on PYTHONPATH."""
    target = folder("cache") / f"release-{COMMIT}"
    if not (target / "agentnb").exists():
        target.mkdir(parents=True, exist_ok=True)
        archive = target / "source.zip"
        command = ["git", "archive", f"--output={archive}", COMMIT, "agentnb"]
        if subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True).returncode:
            raise AgentError(f"This checkout lacks commit {COMMIT}. Run `git fetch --unshallow`.")
        shutil.unpack_archive(archive, target)
    return target
