"""An Ollama server, here or behind a tunnel: what it holds, and what its errors mean."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

from pydantic import AliasChoices, Field, SecretStr, model_validator

from agentnb.models.profiles import parameter_count
from agentnb.models.protocol import ModelError, Outage, RateLimited, TooLarge, ToolCallParseError
from agentnb.models.server import LOOKUP_SECONDS, Server, Shape, Shaped, fault_in, says_too_large
from agentnb.models.transport import Refused
from agentnb.settings import is_local, same_model
from agentnb.text import one_line

BUSY_SECONDS = 2
MAX_CANDIDATES = 12  # Models asked about, when none is named.

_START = "Start Ollama with `ollama serve` or agentnb.boot(), or correct the address"
_RECONNECT = (
    "Check the address; if the tunnel has ended, run share() or `agentnb serve` again where the "
    "model is, and `agentnb connect 'URL#KEY'` with its new line"
)
_WHOLE_LINE = "Run `agentnb connect 'URL#KEY'` with all of its latest line, the # part included"
_ELSEWHERE = (*range(300, 400), 403, 404, 405)  # What other web servers make of its routes.
# Each family's parser has its own words, and most pass on those of Go's XML or JSON reader bare.
_UNPARSED_CALL = re.compile(
    r"error parsing tool call|XML syntax error|expected element type|^EOF$"
    r"|^(failed to parse (JSON|XML)|invalid character|unexpected end of JSON)"
    r"|empty function name|^tool '.*' not found|incomplete GLM tool call|mismatched arg_key"
    r"|invalid tool call arguments|Failed to parse (input at pos|tool call)"
)
_RUNNER_DIED = re.compile(
    r"process has terminated|runner has unexpectedly stopped|error was encountered while running"
    r"|process no longer running|reported out-of-memory|llama-server startup failed"
)


class Details(Shape):
    family: str = ""
    parameter_size: str = ""


class Held(Shape):
    name: str = Field("", validation_alias=AliasChoices("name", "model"))
    details: Details = Details()
    size: int = 0
    size_vram: int = 0  # Of a loaded model,
    context_length: int = 0  # as is this.
    remote_host: str = ""  # Of one that runs in Ollama's cloud.


class Listing(Shape):
    models: tuple[Held, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _not_something_else(cls, value: object) -> object:
        if isinstance(value, dict) and value and "models" not in value:
            raise ValueError("it lists no models")
        return value


class _Version(Shape):
    version: str = ""


class Shown(Shape):
    capabilities: tuple[str, ...] | None = None
    details: Details = Details()
    model_info: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    parameters: str = ""
    template: str = ""

    def can(self, capability: str) -> bool:
        """Whether the model has a capability. If the server does not say, it is assumed."""
        if self.capabilities is not None:
            return capability in self.capabilities
        if capability == "tools":
            return not self.template or ".Tools" in self.template
        return capability == "completion"

    @property
    def longest_context(self) -> int | None:
        length = self.model_info.get(
            f"{self.model_info.get('general.architecture')}.context_length"
        )
        return length if isinstance(length, int) and length > 0 else None

    @property
    def stops(self) -> list[str]:
        return re.findall(r'^stop +"([^"\\\n]+)"$', self.parameters, re.MULTILINE)


class OllamaServer(Server):
    """The routes of an Ollama server. `then` is added to each piece of advice in its errors."""

    def __init__(
        self,
        url: str,
        key: SecretStr | None = None,
        *,
        silence: float = 2 * LOOKUP_SECONDS,
        then: str = "",
    ) -> None:
        self._then = then
        mend = _START if is_local(url) and not key else _RECONNECT
        super().__init__("Ollama", url, key, silence=silence, mend=f"{mend}{then}.")

    def version(self) -> str:
        """Ollama's version. Empty if none answers."""
        with suppress(ModelError), self.explained():
            return self.look_up(_Version, "/api/version").version
        return ""

    def held(self) -> tuple[Held, ...]:
        """The newest first."""
        with self.explained():
            return self.look_up(Listing, "/api/tags").models

    def loaded(self) -> tuple[Held, ...]:
        return self._if_offered(Listing, "/api/ps").models

    def in_memory(self, model: str) -> Held | None:
        return next((held for held in self.loaded() if same_model(held.name, model)), None)

    def free_gpu(self) -> bool:
        """Unload what is in the GPU. The next request loads it again."""
        names = [held.name for held in self.loaded() if held.size_vram]
        for name in names:
            self._if_offered(Shape, "/api/chat", {"model": name, "messages": [], "keep_alive": 0})
        return bool(names)

    def show(self, model: str) -> Shown:
        return self._if_offered(Shown, "/api/show", {"model": model})

    def ablest(self, models: Iterable[Held]) -> Held | None:
        """The first model that can call tools, or else the first that can chat."""
        chats = None
        for model in islice((held for held in models if not held.remote_host), MAX_CANDIDATES):
            if (shown := self.show(model.name)).can("tools"):
                return model
            chats = chats or (model if shown.can("completion") else None)
        return chats

    def best_model(self) -> str:
        """Choose a model: one that can call tools, then one already in memory, then the largest."""
        loaded = {held.name for held in self.loaded()}
        models = sorted(self.held(), key=lambda held: (held.name not in loaded, -_size(held)))
        if not (best := self.ablest(models)):
            raise self.no_chat_model()
        return best.name.removesuffix(":latest")

    def no_chat_model(self) -> ModelError:
        return ModelError(
            f"Ollama at {self.address} holds no chat model. "
            "Get one there with agentnb.boot(), or with `ollama pull qwen3.5:4b`."
        )

    def explain(self, refused: Refused) -> ModelError:
        said = fault_in(refused).message
        if _UNPARSED_CALL.search(said):
            raw = re.search(r"raw='(.*)', err=(.*)", said, re.DOTALL)
            why = "it names no function" if said == "EOF" else self.quote(raw[2] if raw else said)
            return ToolCallParseError(
                f"The tool call could not be read: {why}.", raw[1] if raw else ""
            )
        if says_too_large(refused):
            return _too_large(said)
        if missing := re.match(r"""model ['"](.*?)['"] not found""", said):
            return self._missing(missing[1])
        if _RUNNER_DIED.search(said) or "more system memory" in said:
            return Outage(
                f"Ollama could not run the model ({self.quote(said)}). That is often memory: "
                "lower AGENTNB_CONTEXT or choose a smaller model, then `agentnb resume`.",
                passing="memory" not in said,
            )
        if said.startswith("server busy"):
            return RateLimited("Ollama's queue is full", BUSY_SECONDS)
        if outage := self._on_the_way(refused):
            return outage
        is_stranger = refused.status in _ELSEWHERE and not refused.body.startswith('{"error"')
        if is_stranger or (not said and refused.status != 429):
            redirect = ", a redirect to a web page" * (300 <= refused.status < 400)
            return self.garbled(f"HTTP {refused.status}{redirect}")
        return super().explain(refused)

    def garbled(self, what: str) -> Outage:
        """The error for an answer that is not Ollama's, such as a login page."""
        problem = f"{self.address} answered with {what}, and not as Ollama does"
        return self._advised(f"{problem} (public Wi-Fi may want a login)", _RECONNECT)

    def _on_the_way(self, refused: Refused) -> Outage | None:
        """What the gateway or Cloudflare answers in Ollama's place."""
        status, server = refused.status, f"Ollama at {self.address}"
        if status == 401:
            problem = "refused the key, which changes at each boot" if self._key else "needs a key"
            return self._advised(f"{server} {problem}", _WHOLE_LINE)
        if status == 502 and refused.body.startswith("{"):
            problem = "The link works, but the Ollama behind it has stopped"
            mend = "Start it again where the model is, with Run all or agentnb.boot()"
            return self._advised(problem, mend, passing=True) if self._key else None
        if status == 524:
            return self._advised(f"{server} took too long for its tunnel (HTTP 524)", _RECONNECT)
        if status == 502 or status >= 520:
            problem = f"{server} is gone: its tunnel has closed (HTTP {status})"
            return self._advised(problem, _RECONNECT, passing=status == 502)
        return None

    def _advised(self, problem: str, mend: str, *, passing: bool = False) -> Outage:
        return Outage(f"{problem}. {mend}{self._then}.", passing=passing)

    def _missing(self, model: str) -> ModelError:
        names = [held.name for held in self._if_offered(Listing, "/api/tags").models]
        fetch = "agentnb.boot('hf:OWNER/NAME')" if model.startswith("hf-") else "`ollama pull`"
        others = f", or choose one of: {one_line(', '.join(names), 200)}" if names else ""
        return ModelError(
            f"Ollama has no model '{self.quote(model)}'. Get it with {fetch}{others}."
        )

    def _if_offered(
        self, shape: type[Shaped], path: str, body: dict[str, Any] | None = None
    ) -> Shaped:
        """Ask a route that a server which only imitates Ollama may lack. Defaults then stand in."""
        with self.explained():
            try:
                return self.look_up(shape, path, body)
            except Refused as refused:
                no_such_model = fault_in(refused).message.startswith("model ")
                if refused.status not in (403, 404, 405, 501) or no_such_model:
                    raise
        return shape()


def _size(held: Held) -> float:
    return parameter_count(held.details.parameter_size)


def _too_large(said: str) -> TooLarge:
    message = "The prompt does not fit the model's context. Raise AGENTNB_CONTEXT, or ask for less."
    sizes = re.search(r"\(([1-9]\d{0,8}) tokens\) exceeds .{0,40}\(([1-9]\d{0,8}) tokens", said)
    # The reply needs its quarter of the context too.
    return (
        TooLarge(message, 0.75 * min(int(sizes[2]) / int(sizes[1]), 1))
        if sizes
        else TooLarge(message)
    )
