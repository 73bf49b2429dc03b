"""An Ollama server as `boot` handles it: start it, see what it holds, load a model."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import ollama
from pydantic import SecretStr

from agentnb.cancel import CancelToken
from agentnb.errors import AgentError
from agentnb.host.daemon import Daemon
from agentnb.models.ollama_server import OllamaServer
from agentnb.models.server import fault_in
from agentnb.models.transport import Refused
from agentnb.settings import folder, is_local, same_model
from agentnb.text import one_line

LOAD_SECONDS = 900


@dataclass(frozen=True)
class Loaded:
    context: int
    on_gpu: float  # The share of the model that is in GPU memory.
    native_tools: bool


class Server:
    def __init__(self, url: str, key: SecretStr | None = None) -> None:
        self.url = url
        self.local = is_local(url)
        self.daemon = Daemon(f"ollama-{urlsplit(url).port}")
        self.models = Path(os.environ.get("OLLAMA_MODELS") or folder("cache") / "models")
        self._api = OllamaServer(url, key, silence=LOAD_SECONDS)
        # Always a header of ours: without one the client would send OLLAMA_API_KEY along.
        headers = {"authorization": f"Bearer {key.get_secret_value() if key else 'none'}"}
        self.client = ollama.Client(url, headers=headers, trust_env=not self.local)

    @property
    def ours(self) -> bool:
        return self.local and self.daemon.running

    def version(self) -> str:
        """Ollama's version. Empty if none answers."""
        return self._api.version()

    def start(self, program: str, context: int) -> None:
        """Start it, unless it already runs just so."""
        env = {
            "OLLAMA_HOST": urlsplit(self.url).netloc,
            "OLLAMA_MODELS": str(self.models.absolute()),
            "OLLAMA_CONTEXT_LENGTH": str(context),  # For clients that can't set it, as under /v1.
            "OLLAMA_KEEP_ALIVE": "-1",
            "OLLAMA_MAX_LOADED_MODELS": "1",
            "OLLAMA_NO_CLOUD": "1",
            # In MiB, for old prompts. By default they take up to 8 GiB of Colab's 12.7 GB.
            "LLAMA_ARG_CACHE_RAM": os.environ.get("LLAMA_ARG_CACHE_RAM", "1024"),
            "LD_LIBRARY_PATH": _library_path(),
        }
        if self.daemon.running and not self.version():
            self.daemon.stop()  # It hangs.
        self.daemon.ensure([program, "serve"], env)
        self.daemon.wait_until(self.version, seconds=120)

    def holds(self, name: str) -> bool:
        return any(same_model(held.name, name) for held in self._api.held())

    def load(self, name: str, context: int) -> Loaded:
        """Load a model just as the provider will ask for it, or it would be loaded again."""
        shown = self._api.show(name)
        context = min(context, shown.longest_context or context)
        request = {"model": name, "messages": [], "stream": False, "keep_alive": -1}
        request |= {"truncate": False, "shift": False, "options": {"num_ctx": context}}
        with (
            self.explaining(f"load {name}", "Try a smaller model or context."),
            self._api.stream("/api/chat", request, CancelToken()) as lines,
        ):
            list(lines)
        held = self._api.in_memory(name)
        on_gpu = held.size_vram / (held.size or 1) if held else 0.0
        return Loaded(context, on_gpu, native_tools=shown.can("tools"))

    @contextmanager
    def explaining(self, task: str, advice: str = "") -> Iterator[None]:
        """Turn the client's errors into one line."""
        try:
            yield
        except (ollama.ResponseError, Refused) as error:
            said = fault_in(error).message if isinstance(error, Refused) else error.error
            if "manifest: 412" in said:
                advice = "Update Ollama, or set AGENTNB_OLLAMA_VERSION=latest."
            message = f"Ollama could not {task}: {one_line(said, 300).rstrip('.')}. {advice}"
            raise AgentError(message.strip()) from None
        except (ConnectionError, httpx.HTTPError):
            log = f" Its log is {self.daemon.log}." if self.daemon.log.exists() else ""
            raise AgentError(
                f"Ollama stopped answering when asked to {task}, perhaps for lack of memory. "
                f"Boot again.{log}"
            ) from None


def _library_path() -> str:
    """The inherited path, and the folders where Kaggle and Colab keep the GPU's driver."""
    inherited = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    drivers = [
        path for path in ("/usr/local/nvidia/lib64", "/usr/lib64-nvidia") if Path(path).is_dir()
    ]
    return os.pathsep.join(dict.fromkeys(filter(None, [*inherited, *drivers])))
