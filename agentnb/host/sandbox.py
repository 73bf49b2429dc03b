"""A sandbox for a notebook's machine: neither Colab's image nor Kaggle's comes with one."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from agentnb.cancel import CancelToken
from agentnb.errors import AgentError
from agentnb.secrets import Secrets
from agentnb.settings import Settings
from agentnb.tools.sandbox.choose import NO_SANDBOX
from agentnb.tools.shell.shell import Shell

INSTALL_SECONDS = 120


def can_install_bubblewrap(settings: Settings) -> bool:
    is_wanted = settings.sandbox in ("auto", "bubblewrap") and not shutil.which("bwrap")
    return is_wanted and bool(shutil.which("apt-get")) and os.geteuid() == 0


def install_bubblewrap() -> None:
    """Try to install it with apt, first with the image's own list of packages."""
    for words in ("install -y bubblewrap", "update", "install -y bubblewrap"):
        with suppress(OSError, subprocess.SubprocessError):
            if not shutil.which("bwrap"):
                subprocess.run(
                    ["apt-get", "-qq", *words.split()],
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"},
                    timeout=INSTALL_SECONDS,
                )


def try_sandbox(settings: Settings) -> str:
    """Test that a command can write inside its workspace and not beside it, and say the result."""
    with tempfile.TemporaryDirectory() as folder:
        inside = Path(folder, "project")
        inside.mkdir()
        try:
            shell = Shell(settings.model_copy(update={"workspace": inside}), Secrets())
        except AgentError as error:
            return str(error)
        shell.run("touch in ../out", CancelToken())
        shell.close()
        holds = (inside / "in").exists() and not Path(folder, "out").exists()
    return f"Sandbox: {shell.sandbox}, tried and working." if holds else NO_SANDBOX
