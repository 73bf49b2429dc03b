"""A model from Ollama's registry."""

import re

import httpx
from pydantic import BaseModel, Field, ValidationError

from agentnb.errors import AgentError
from agentnb.host.install import Unreachable
from agentnb.host.progress import Bar
from agentnb.host.server import Server
from agentnb.settings import OLLAMA_REGISTRY

_NAME = re.compile(
    r"(?:(?P<host>[\w.:-]+)/(?=.+/))?(?:(?P<owner>\w[\w.-]*)/)?(?P<model>\w[\w.-]*)(?::(?P<tag>\w[\w.-]*))?",
    re.ASCII,
)
_MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"


class _Layer(BaseModel):
    size: int


class _Manifest(BaseModel):
    layers: list[_Layer] = Field(min_length=1)


class RegistryModel:
    """A model in Ollama's registry. It is looked up at once, so a wrong name costs no download."""

    def __init__(self, name: str, registry: str) -> None:
        parts = _NAME.fullmatch(name)
        if not parts:
            raise AgentError(
                f"{name!r} is no model name. Give a tag like qwen3.5:9b, or hf:OWNER/NAME."
            )
        origin = f"https://{parts['host']}" if parts["host"] else registry.rstrip("/")
        path, tag = f"{parts['owner'] or 'library'}/{parts['model']}", parts["tag"] or "latest"
        self._name = name
        self._mirrored = (
            None if parts["host"] or origin == OLLAMA_REGISTRY else f"{origin}/{path}:{tag}"
        )
        self._base = f"{origin}/v2/{path}"
        self.disk_needed = sum(layer.size for layer in self._layers(tag))

    def add_to(self, server: Server, bar: Bar) -> None:
        source = self._mirrored or self._name
        bar.total = self.disk_needed
        layers: dict[str | None, int] = {}
        status = None
        with server.explaining(f"pull {self._name}", "Boot again: the download resumes."):
            for line in server.client.pull(
                source, insecure=source.startswith("http:"), stream=True
            ):
                status, layers[line.digest] = line.status, line.completed or 0
                bar.advance(sum(layers.values()) - bar.done)
            if status != "success":
                raise ConnectionError
            if self._mirrored:
                server.client.copy(self._mirrored, self._name)

    def _layers(self, tag: str) -> list[_Layer]:
        """A model's layers. Empty if the registry tells them only to Ollama."""
        url = f"{self._base}/manifests/{tag}"
        try:
            response = httpx.get(
                url, headers={"accept": _MANIFEST}, follow_redirects=True, timeout=20
            )
            if response.status_code == 404:
                raise AgentError(f"There is no model {self._name}. See https://ollama.com/library.")
            if response.status_code in (401, 412):
                return []
            return _Manifest.model_validate_json(response.raise_for_status().content).layers
        except (httpx.HTTPError, ValidationError):
            host = httpx.URL(url).host
            raise Unreachable(f"Can't get {self._name}: {host} is out of reach.") from None
