"""A model from Ollama's registry.

A pull needs a running Ollama, which on a new machine is itself a large download. So the weights
can be fetched ahead, beside that download; the pull then finds them in place.
"""

import hashlib
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
from pydantic import BaseModel, Field, ValidationError

from agentnb.errors import AgentError
from agentnb.host.install import Unreachable
from agentnb.host.progress import Bar
from agentnb.host.server import Server
from agentnb.settings import OLLAMA_REGISTRY, folder

_NAME = re.compile(
    r"(?:(?P<host>[\w.:-]+)/(?=.+/))?(?:(?P<owner>\w[\w.-]*)/)?(?P<model>\w[\w.-]*)(?::(?P<tag>\w[\w.-]*))?",
    re.ASCII,
)
_MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"
_PART = 128 * 2**20
_CONNECTIONS = 8
_TRIES = 3  # For each part. One dropped connection must not cost all the others.


class _Layer(BaseModel):
    digest: str = Field(pattern=r"^sha256:[0-9a-f]{64}$")
    size: int


class _Manifest(BaseModel):
    layers: list[_Layer] = Field(min_length=1)


_UNKNOWN = _Layer(digest=f"sha256:{'0' * 64}", size=0)  # No download will match it.


class RegistryModel:
    """Looks the model up at once, so that a wrong name costs no download."""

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
        layers = self._layers(tag)
        self._weights = max(layers, key=lambda layer: layer.size, default=_UNKNOWN)
        self._file = folder("cache") / "downloads" / self._weights.digest.replace(":", "-")
        self.disk_needed = sum(layer.size for layer in layers)

    def fetch_ahead(self, bar: Bar) -> None:
        """Only a head start: after any failure here, the pull downloads the weights itself."""
        bar.total = self._weights.size
        draft = self._file.with_suffix(".part")
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(b"")
        starts = range(0, self._weights.size, _PART)
        try:
            with ThreadPoolExecutor(_CONNECTIONS) as pool:
                list(pool.map(lambda start: self._fetch_part(start, draft, bar), starts))
            if _digest(draft) == self._weights.digest:  # Ollama trusts what it finds in place.
                draft.replace(self._file)
        except httpx.HTTPError:
            return
        finally:
            draft.unlink(missing_ok=True)

    def add_to(self, server: Server, bar: Bar) -> None:
        if server.ours and self._file.exists():
            (server.models / "blobs").mkdir(parents=True, exist_ok=True)
            shutil.move(self._file, server.models / "blobs" / self._file.name)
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
        """Empty if the registry tells only Ollama, which signs in and names its version."""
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

    def _fetch_part(self, start: int, draft: Path, bar: Bar) -> None:
        for _ in range(_TRIES - 1):
            with suppress(httpx.TransportError):
                return self._try_part(start, draft, bar)
        return self._try_part(start, draft, bar)

    def _try_part(self, start: int, draft: Path, bar: Bar) -> None:
        url = f"{self._base}/blobs/{self._weights.digest}"
        span = {"range": f"bytes={start}-{min(start + _PART, self._weights.size) - 1}"}
        with (
            httpx.stream("GET", url, headers=span, follow_redirects=True, timeout=60) as response,
            draft.open("r+b") as file,
        ):
            if response.status_code != 206:
                raise httpx.HTTPError("The registry does not serve parts.")
            file.seek(start)
            for chunk in response.iter_bytes(2**20):
                bar.advance(file.write(chunk))


def _digest(path: Path) -> str:
    sha256 = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            sha256.update(chunk)
    return f"sha256:{sha256.hexdigest()}"
