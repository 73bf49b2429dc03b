"""From settings to a model. A provider's code is imported only when it is chosen."""

import threading
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from typing import Protocol

from agentnb.cancel import CancelToken
from agentnb.models.chain import Chain
from agentnb.models.protocol import Model, ModelError, Profile, Prompt, Stream
from agentnb.settings import Provider, Settings, is_local

# Each provider's class, in the module of the provider's name, and what notices call it.
PROVIDERS: dict[Provider, tuple[str, str]] = {
    "ollama": ("Ollama", "Ollama"),
    "groq": ("Groq", "Groq"),
    "openai": ("OpenAICompatible", "the OpenAI-compatible server"),
}


class Engine(Model, Protocol):
    def models(self) -> list[str]:
        """The names that its server offers."""


class _Deferred:
    """An engine that is made when first asked. Its code loads while the first check runs."""

    def __init__(self, name: Provider, settings: Settings) -> None:
        self._get = cache(partial(_engine, name, settings))
        threading.Thread(target=_load, args=[name]).start()

    def profile(self) -> Profile:
        return self._get().profile()

    def stream(self, prompt: Prompt, cancel: CancelToken) -> Stream:
        return self._get().stream(prompt, cancel)


def open_model(settings: Settings) -> Model:
    """The chain of providers, which does the waiting and retrying. No server is asked yet."""
    return Chain([(PROVIDERS[name][1], _Deferred(name, settings)) for name in _chosen(settings)])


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


def _load(name: Provider) -> None:
    """Import an engine early, which saves a tenth of the start-up. A failure shows later."""
    with suppress(Exception):
        import_module(f"agentnb.models.{name}")
        import_module("httpcore")  # httpx leaves this to its first request.


def _engine(name: Provider, settings: Settings) -> Engine:
    engine: Engine = getattr(import_module(f"agentnb.models.{name}"), PROVIDERS[name][0])(settings)
    return engine
