"""From settings to a model. A provider's code is imported only when it is first asked."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from typing import Protocol

from agentnb.cancel import CancelToken
from agentnb.models.chain import Chain
from agentnb.models.protocol import (
    Model,
    ModelError,
    Profile,
    Prompt,
    RateLimited,
    Stream,
    start_ahead,
)
from agentnb.models.providers import SERVICES
from agentnb.settings import Provider, Settings, is_local


class Engine(Model, Protocol):
    """A model on a server."""

    def models(self) -> list[str]:
        """The names that its server offers."""


class _Deferred:
    """An engine that is made when it is first asked, so that a run which asks none needs none."""

    def __init__(self, name: Provider, settings: Settings) -> None:
        self._name, self._settings = name, settings

    @cached_property
    def _engine(self) -> Engine:
        return _engine(self._name, self._settings)

    def profile(self) -> Profile:
        return self._engine.profile()

    def start(self, prompts: Sequence[Prompt], cancel: CancelToken) -> None:
        start_ahead(self._engine, prompts, cancel)

    def stream(self, prompt: Prompt, cancel: CancelToken) -> Stream:
        return self._engine.stream(prompt, cancel)


def open_model(settings: Settings) -> Model:
    """The chain of providers, which does the waiting and retrying. No server is asked yet."""
    names = _chosen(settings)
    return Chain([(_label(name, settings), _Deferred(name, settings)) for name in names])


def import_engine(settings: Settings) -> None:
    """Import what the first request needs, at a time when there is nothing else to do."""
    import_module("agentnb.models." + ("ollama" if _chosen(settings)[0] == "ollama" else "llama"))
    import_module("httpcore")  # httpx leaves it to the first request.


def available_models(settings: Settings) -> list[str]:
    """The models that the first provider lists."""
    return _engine(_chosen(settings)[0], settings).models()


def free_gpu(settings: Settings) -> bool:
    """Whether a model of this machine's Ollama held memory there, and has let it go."""
    from agentnb.models.ollama_server import OllamaServer

    with suppress(ModelError):
        if "ollama" in settings.provider and is_local(settings.ollama_host):
            return OllamaServer(settings.ollama_host, settings.key).free_gpu()
    return False


def _chosen(settings: Settings) -> list[Provider]:
    return list(dict.fromkeys(settings.provider)) or ["ollama"]


def _label(name: Provider, settings: Settings) -> str:
    if name in SERVICES:
        return SERVICES[name].label
    if name == "ollama":
        return "Ollama"
    return "llama-server" if settings.engine == "llama-server" else "the OpenAI-compatible server"


def _engine(name: Provider, settings: Settings) -> Engine:
    if name == "ollama":
        from agentnb.models.ollama import Ollama

        return Ollama(settings)
    if name == "groq":
        from agentnb.models.groq import Groq

        return Groq(settings)
    from agentnb.models.openai import OpenAICompatible

    llama = _llama(settings) if name == "openai" else None
    if llama:
        return llama
    return OpenAICompatible(settings, name)


def _llama(settings: Settings) -> Engine | None:
    """The engine for llama-server, if that is what answers at the OpenAI-compatible address."""
    from agentnb.models.llama import Llama
    from agentnb.models.llama_server import LlamaServer
    from agentnb.models.openai import api_address
    from agentnb.models.own_server import THEN_RESUME

    url, key = api_address(settings)
    silence = settings.silence_seconds
    server = LlamaServer(url.removesuffix("/v1"), key, silence=silence, then=THEN_RESUME)
    try:
        props = server.props()
    except ModelError as error:
        if settings.engine == "llama-server" or isinstance(error, RateLimited):
            raise
        return None  # The general engine has better words for a server of an unknown kind.
    return Llama(settings, server, props) if props else None
