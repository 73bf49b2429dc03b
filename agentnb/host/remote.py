"""Asking an Ollama, here or behind a link, what it serves. Each way to fail has its own words."""

import re
import time
from typing import TypeVar
from urllib.parse import urlsplit

import httpx
from pydantic import ValidationError

from agentnb.errors import AgentError
from agentnb.events import Record
from agentnb.settings import is_local

NEW_LINK = "Run share() or `agentnb serve` again where the model is, and connect with its new line."
MAX_ANSWER = 8 * 2**20
BAD_PROXY = (ImportError, ValueError, OSError)  # What httpx raises as it reads the environment.

_Answer = TypeVar("_Answer", bound=Record)


class LinkError(AgentError):
    """Neither part holds the key, or a path, which is where a mistyped key ends up."""

    def __init__(self, problem: str, mend: str) -> None:
        super().__init__(f"{problem} {mend}")
        self.problem = problem
        self.mend = mend


class Listed(Record):
    """A model. Only a loaded one has `size_vram` and `context_length`."""

    name: str
    size: int = 0
    size_vram: int = 0
    context_length: int | None = None


class _Listing(Record):
    models: list[Listed] | None


class _Shown(Record):
    capabilities: list[str] = ["completion"]  # noqa: RUF012 (old servers don't say)


def in_the_clear(url: str) -> bool:
    """Others on the network could read a key that is sent there."""
    return url.startswith("http://") and not is_local(url)


def is_sendable(key: str) -> bool:
    """A header can carry it."""
    return re.fullmatch(r"[!-~]+", key) is not None


class Remote:
    def __init__(self, url: str, key: str | None = None, *, seconds: float = 20) -> None:
        self.url = url
        self.address = urlsplit(url).netloc
        self._key = key
        self._seconds = seconds

    def installed(self) -> list[Listed]:
        return self._ask(_Listing, "/api/tags").models or []

    def loaded(self) -> list[Listed]:
        return self._ask(_Listing, "/api/ps").models or []

    def capabilities(self, model: str) -> list[str]:
        return self._ask(_Shown, "/api/show", {"model": model}).capabilities

    def _ask(self, shape: type[_Answer], path: str, body: object = None) -> _Answer:
        if self._key and not is_sendable(self._key):
            raise LinkError("The key holds a space or an accent.", "Copy the whole line again.")
        try:
            response = self._fetch(path, body)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise self._unreachable(error) from None
        except BAD_PROXY:
            raise LinkError(
                "This machine's proxy or certificate settings can't be used.",
                "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE.",
            ) from None
        if response.status_code != 200:
            raise self._refused(response)
        try:
            return shape.model_validate_json(response.content)
        except ValidationError:
            raise self._stranger(response) from None

    def _fetch(self, path: str, body: object) -> httpx.Response:
        """Bounded in time and size, since the address may be that of anything."""
        deadline, content = time.monotonic() + self._seconds, bytearray()
        with httpx.stream(
            "POST" if body else "GET",
            self.url + path,
            json=body,
            headers={"authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=self._seconds,
            trust_env=not is_local(self.url),  # A proxy can't reach this machine's loopback.
        ) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_ANSWER:
                    break
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("The answer does not end.")
        return httpx.Response(response.status_code, content=bytes(content))

    def _unreachable(self, error: Exception) -> LinkError:
        if isinstance(error, httpx.TimeoutException):
            return LinkError(
                f"{self.address} did not answer in {self._seconds:g} s.",
                "Check your network, and that the machine with the model is still running.",
            )
        if "SSL" in str(error):
            return LinkError(
                f"No secure connection to {self.address} could be made.",
                "Check that the link's https is right. On public Wi-Fi, log in to the network.",
            )
        if is_local(self.url) and not self._key:
            return LinkError(
                f"Nothing answers at {self.address}.",
                "Start Ollama with agentnb.boot() or `ollama serve`, or give another address.",
            )
        return LinkError(
            f"Can't reach {self.address}: the tunnel has ended, or this machine is offline.",
            NEW_LINK,
        )

    def _refused(self, response: httpx.Response) -> LinkError:
        status = response.status_code
        if status == 401:
            return LinkError(
                f"{self.address} {'refused the key' if self._key else 'needs a key'}.",
                "Connect with the whole of its latest line, the part after the # included.",
            )
        if status == 429:
            return LinkError(f"{self.address} has too many requests.", "Try again in a minute.")
        if status == 502 and response.text.startswith("{"):
            return LinkError(
                "The link works, but the Ollama behind it has stopped.",
                "Start it again where the model is: Run all, or agentnb.boot().",
            )
        if status == 502 or status >= 520:  # Cloudflare's own, such as 530 with error 1033.
            return LinkError(f"The tunnel at {self.address} has ended (HTTP {status}).", NEW_LINK)
        return self._stranger(response)

    def _stranger(self, response: httpx.Response) -> LinkError:
        page = response.is_redirect or response.text.lstrip().startswith("<")
        return LinkError(
            f"{self.address} answered {'with a web page' if page else 'something else'} "
            f"(HTTP {response.status_code}), not as Ollama does.",
            "Check the address. On public Wi-Fi, log in to the network first.",
        )
