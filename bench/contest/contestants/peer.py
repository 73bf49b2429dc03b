"""Another project's agent, in a Python environment of its own under agentnb's cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from agentnb.errors import AgentError
from agentnb.settings import folder
from bench.contest.box import MODEL_URL
from bench.contest.contestants.base import Contestant

# Both peers call the model through LiteLLM, which would otherwise fetch its prices as it starts.
LITELLM = {
    "OLLAMA_API_BASE": MODEL_URL,
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "HF_HUB_OFFLINE": "1",
}
# aider does not install on anything newer.
_PYTHON = sys.executable if sys.version_info < (3, 13) else "3.12"


class Peer(Contestant):
    package: str
    version: str
    pins: tuple[str, ...] = ()  # For what matters to the result, if the package leaves it open.

    @property
    def folder(self) -> Path:
        return folder("cache") / "peers" / f"{self.package}-{self.version}"

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def reads(self) -> list[Path]:
        """The environment, and the Python that it was made from."""
        return [self.folder, self.python.readlink().parents[1], self.python.resolve().parents[1]]

    def prepare(self) -> None:
        requirements = [f"{self.package}=={self.version}", *self.pins]
        receipt, wanted = self.folder / "installed.txt", "\n".join([sys.version, *requirements])
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.folder}.lock"):
            if self.python.exists() and receipt.exists() and receipt.read_text() == wanted:
                return
            print(f"Installing {requirements[0]} in {self.folder}", file=sys.stderr, flush=True)
            shutil.rmtree(self.folder, ignore_errors=True)
            self._uv("venv", "--no-project", "--python", _PYTHON, self.folder)
            # In the box it is read-only, and would be compiled again at every start.
            self._uv("pip", "install", "--compile-bytecode", "--python", self.python, *requirements)
            receipt.write_text(wanted)

    def _uv(self, *arguments: str | Path) -> None:
        places = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        if not (uv := shutil.which("uv", path=places)):
            raise AgentError(f"Installing {self.package} needs uv. Install it: pip install uv.")
        # Colab's UV_CONSTRAINT and the like hold packages at the versions of its own Python.
        limits = ("UV_CONSTRAINT", "UV_BUILD_CONSTRAINT", "UV_SYSTEM_PYTHON", "UV_PRERELEASE")
        environment = {name: value for name, value in os.environ.items() if name not in limits}
        if subprocess.run([uv, "--quiet", *arguments], env=environment).returncode:
            raise AgentError(
                f"{self.package} could not be installed; see above. "
                "Check the internet, or leave it out with --contestants."
            )
