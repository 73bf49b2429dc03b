"""An Ollama server, here or behind a tunnel: what it holds, and what its errors mean."""

import re
from typing import Any

from agentnb.models.profiles import parameter_count
from agentnb.models.protocol import ModelError, Outage, RateLimited, Slip, TooLarge
from agentnb.models.server import Server, Shape, Shaped, fault_in, says_too_large
from agentnb.models.transport import Refused
from agentnb.settings import Settings, is_local
from agentnb.text import one_line

BUSY_SECONDS = 2
MAX_CANDIDATES = 12  # Models asked about, when none is named.

_START = "Start it with `ollama serve` or agentnb.boot(), then go on with `agentnb resume`."
_RECONNECT = (
    "Check the address; if it is a tunnel's, share it again from the notebook, "
    "then run `agentnb connect 'URL#KEY'` and `agentnb resume`."
)
# Each family's parser has its own words, and most pass on those of Go's XML or JSON reader bare.
_SLIP = re.compile(
    r"error parsing tool call|XML syntax error|expected element type|^EOF$"
    r"|^(failed to parse (JSON|XML)|invalid character|unexpected end of JSON)"
    r"|empty function name|^tool '.*' not found|incomplete GLM tool call|mismatched arg_key"
    r"|invalid tool call arguments|Failed to parse (input at pos|tool call)"
)
_RUNNER_DIED = re.compile(
    r"process has terminated|runner has unexpectedly stopped|error was encountered while running"
    r"|process no longer running|reported out-of-memory|llama-server startup failed"
)
_TUNNEL_SAYS = {
    401: "refused the key, which changes with each boot",
    502: "does not answer behind its tunnel (HTTP 502)",
    524: "took too long for its tunnel (HTTP 524)",
    530: "is gone: its tunnel has closed (HTTP 530)",
}


class Details(Shape):
    family: str = ""
    parameter_size: str = ""


class Held(Shape):
    name: str = ""
    details: Details = Details()
    context_length: int = 0  # Of a loaded model.
    remote_host: str = ""  # Of one that runs in Ollama's cloud.


class Listing(Shape):
    models: tuple[Held, ...] = ()


class Shown(Shape):
    capabilities: tuple[str, ...] | None = None
    details: Details = Details()
    model_info: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    parameters: str = ""
    template: str = ""

    def can(self, capability: str) -> bool:
        """A server that does not say gets the benefit of the doubt, until it refuses."""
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
    def __init__(self, settings: Settings) -> None:
        url, key = settings.ollama_host, settings.key
        mend = _START if is_local(url) and not key else _RECONNECT
        super().__init__("Ollama", url, key, silence=settings.silence_seconds, mend=mend)

    def held(self) -> tuple[Held, ...]:
        with self.explained():
            return self.look_up(Listing, "/api/tags").models

    def loaded(self) -> dict[str, int]:
        """The context of each model in memory."""
        running = self._if_offered(Listing, "/api/ps").models
        return {model.name.removesuffix(":latest"): model.context_length for model in running}

    def show(self, model: str) -> Shown:
        return self._if_offered(Shown, "/api/show", {"model": model})

    def best_model(self) -> str:
        """One that can call tools; then one already in memory; then the largest."""
        loaded = self.loaded()
        names = [
            held.name.removesuffix(":latest")
            for held in sorted(self.held(), key=_size, reverse=True)
            if not held.remote_host
        ]
        names.sort(key=lambda name: name not in loaded)
        shown = {name: self.show(name) for name in names[:MAX_CANDIDATES]}
        for needed in ("tools", "completion"):
            if able := [name for name in shown if shown[name].can(needed)]:
                return able[0]
        raise ModelError(
            f"Ollama at {self.url} holds no chat model. "
            "Get one with agentnb.boot(), or with `ollama pull qwen3.5:4b`."
        )

    def explain(self, refused: Refused) -> ModelError:
        said = fault_in(refused).message
        if _SLIP.search(said):
            raw = re.search(r"raw='(.*)', err=(.*)", said, re.DOTALL)
            why = "it names no function" if said == "EOF" else self.quote(raw[2] if raw else said)
            return Slip(f"The tool call could not be read: {why}.", raw[1] if raw else "")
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
        from_gateway = refused.status == 502 and refused.body.startswith("{")
        if (what := _TUNNEL_SAYS.get(refused.status)) and not from_gateway:
            passing = refused.status == 502
            return Outage(f"Ollama at {self.url} {what}. {_RECONNECT}", passing=passing)
        if not said and refused.status != 429:
            return self.garbled(f"HTTP {refused.status}")
        return super().explain(refused)

    def garbled(self, what: str) -> Outage:
        """A tunnel's own pages are the likeliest cause, wherever the address points."""
        return Outage(f"{self.url} answered with {what}, and not as Ollama does. {_RECONNECT}")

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
        """Servers that only imitate Ollama lack some routes. Its defaults then stand in."""
        with self.explained():
            try:
                return self.look_up(shape, path, body)
            except Refused as refused:
                no_such_model = fault_in(refused).message.startswith("model ")
                if refused.status not in (403, 404, 405, 501) or no_such_model:
                    raise
        return shape()


def _size(held: Held) -> float:
    return parameter_count(held.details.parameter_size) or 0


def _too_large(said: str) -> TooLarge:
    message = "The prompt does not fit the model's context. Raise AGENTNB_CONTEXT, or ask for less."
    sizes = re.search(r"\(([1-9]\d{0,8}) tokens\) exceeds .{0,40}\(([1-9]\d{0,8}) tokens", said)
    # The reply needs its quarter of the context too.
    return (
        TooLarge(message, 0.75 * min(int(sizes[2]) / int(sizes[1]), 1))
        if sizes
        else TooLarge(message)
    )
