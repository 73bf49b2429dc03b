"""An Ollama server as `boot` handles it: start it, see what it holds, load a model."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import ollama

from agentnb.errors import AgentError
from agentnb.host.daemon import Daemon
from agentnb.settings import folder, is_local
from agentnb.text import one_line


@dataclass(frozen=True)
class Loaded:
    context: int
    on_gpu: float  # The share of the model that is in GPU memory.
    native_tools: bool


class Server:
    def __init__(self, url: str, key: str | None = None) -> None:
        self.url = url
        self.local = is_local(url)
        self.daemon = Daemon(f"ollama-{urlsplit(url).port}")
        self.models = Path(os.environ.get("OLLAMA_MODELS") or folder("cache") / "models")
        # Always a header of ours: without one the client would send OLLAMA_API_KEY along.
        self._headers = {"authorization": f"Bearer {key or 'none'}"}
        self.client = ollama.Client(url, headers=self._headers, trust_env=not self.local)

    @property
    def ours(self) -> bool:
        return self.local and self.daemon.running

    def version(self) -> str | None:
        """None if no Ollama answers."""
        try:
            return str(self._request("GET", "version", timeout=10).json()["version"])
        except (httpx.HTTPError, ValueError, KeyError, TypeError):
            return None

    def start(self, program: str, context: int) -> None:
        """Start it, unless it already runs just so."""
        env = {
            "OLLAMA_HOST": urlsplit(self.url).netloc,
            "OLLAMA_MODELS": str(self.models.absolute()),
            "OLLAMA_CONTEXT_LENGTH": str(context),  # For clients that can't set it, as under /v1.
            "OLLAMA_KEEP_ALIVE": "-1",
            "OLLAMA_MAX_LOADED_MODELS": "1",
            "OLLAMA_NO_CLOUD": "1",
            "LD_LIBRARY_PATH": _library_path(),
        }
        if self.daemon.running and not self.version():
            self.daemon.stop()  # It hangs.
        self.daemon.ensure([program, "serve"], env)
        self.daemon.wait_until(self.version, seconds=120)

    def holds(self, name: str) -> bool:
        with self.explaining("list its models"):
            return any(_same(held.model, name) for held in self.client.list().models)

    def load(self, name: str, context: int) -> Loaded:
        """Ask just as the provider will: another `num_ctx` or `shift` would load it again."""
        with self.explaining(f"load {name}", "Try a smaller model or context."):
            shown = self.client.show(name)
            facts = shown.modelinfo or {}
            limit = facts.get(f"{facts.get('general.architecture')}.context_length", context)
            context = min(context, limit)
            request = {"model": name, "messages": [], "stream": False, "keep_alive": -1}
            request |= {"truncate": False, "shift": False, "options": {"num_ctx": context}}
            reply = self._request("POST", "chat", timeout=900, body=request)
            if reply.is_error:
                raise ollama.ResponseError(reply.text)
            running = [model for model in self.client.ps().models if _same(model.model, name)]
        return Loaded(
            context,
            on_gpu=sum((model.size_vram or 0) / (model.size or 1) for model in running),
            native_tools="tools" in (shown.capabilities or ()),
        )

    @contextmanager
    def explaining(self, task: str, advice: str = "") -> Iterator[None]:
        """Turn the client's errors into one line."""
        try:
            yield
        except ollama.ResponseError as error:
            if "manifest: 412" in error.error:
                advice = "Update Ollama, or set AGENTNB_OLLAMA_VERSION=latest."
            message = f"Ollama could not {task}: {one_line(error.error, 300).rstrip('.')}. {advice}"
            raise AgentError(message.strip()) from None
        except (ConnectionError, httpx.HTTPError):
            log = f" Its log is {self.daemon.log}." if self.daemon.log.exists() else ""
            raise AgentError(
                f"Ollama stopped answering when asked to {task}, perhaps for lack of memory. "
                f"Boot again.{log}"
            ) from None

    def _request(
        self, method: str, route: str, timeout: float, body: object = None
    ) -> httpx.Response:
        return httpx.request(
            method,
            f"{self.url}/api/{route}",
            json=body,
            headers=self._headers,
            timeout=timeout,
            trust_env=not self.local,
        )


def _same(listed: str | None, name: str) -> bool:
    return (listed or "").lower() in (name.lower(), f"{name.lower()}:latest")


def _library_path() -> str:
    """The inherited path, and the folders where Kaggle and Colab keep the GPU's driver."""
    inherited = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    drivers = [
        path for path in ("/usr/local/nvidia/lib64", "/usr/lib64-nvidia") if Path(path).is_dir()
    ]
    return os.pathsep.join(dict.fromkeys(filter(None, [*inherited, *drivers])))
