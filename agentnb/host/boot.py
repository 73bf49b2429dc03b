"""`boot()`: from a bare machine to a loaded model. Each step is skipped once it has been done."""

import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from filelock import FileLock, Timeout

from agentnb.errors import AgentError
from agentnb.host import sandbox
from agentnb.host.catalog import GIB, Choice, choose
from agentnb.host.daemon import Daemon, free_port
from agentnb.host.install import Install, Unreachable, find_ollama
from agentnb.host.platform import Gpu, Platform, detect, export_secrets, find_gpus
from agentnb.host.progress import Bar, Progress, size
from agentnb.host.registry import RegistryModel
from agentnb.host.server import Loaded, Server
from agentnb.settings import Connection, Settings, folder, is_local, ollama_name


@dataclass(frozen=True)
class Booted:
    """What runs now. With a provider other than Ollama nothing does, and the rest is None."""

    provider: str
    host: str | None = None
    model: str | None = None
    context: int | None = None
    on_gpu: float | None = None  # The share of the model that is in GPU memory.
    _daemon: Daemon | None = field(default=None, repr=False, compare=False)

    def stop(self) -> None:
        """End the server, if agentnb started it."""
        if self._daemon:
            self._daemon.stop()

    def _ipython_display_(self) -> None:
        """Show nothing as a cell's last value, since `boot` has printed it all."""


def boot(
    model: str | None = None,
    *,
    context: int | None = None,
    port: int | None = None,
    save: bool = True,
) -> Booted:
    """Get Ollama and a model, start them on this machine, and load the model.

    Args:
        model: An Ollama tag, `hf:OWNER/NAME`, or "auto" for OLLAMA_MODEL, else the best that fits.
            None is like "auto", but keeps the model of an earlier boot.
        context: The context size in tokens. By default one that suits the hardware.
        port: The loopback port, or 0 for any free one. By default OLLAMA_HOST, else 11434.
        save: Make this the connection that `Agent()` and the command line use.
    """
    platform = detect()
    with Progress() as progress:
        for warning in export_secrets(platform):
            progress.say(warning)
        keep = model is None and _booted_before()
        model = _named(model)
        settings = Settings.load(
            connected=keep, ollama_model=model, context=context, ollama_host=_loopback(port)
        )
        for warning in settings.warnings:
            progress.say(warning)
        gpus = find_gpus()
        progress.say(_describe(platform, gpus))
        if platform.hosted:
            if sandbox.can_install_bubblewrap(settings):
                progress.run("Getting a sandbox", lambda _: sandbox.install_bubblewrap())
            progress.say(sandbox.try_sandbox(settings))
        if not (gpus or model or "ollama" in settings.provider):
            progress.say(f"Using {settings.provider[0].title()}, which needs no GPU.")
            if save and _booted_before():  # Or `Agent()` would still prefer that model.
                Connection.forget()
            return Booted(settings.provider[0])
        if platform.hosted and not gpus:
            progress.say(
                f"It will be slow. For Groq instead, add GROQ_API_KEY {platform.add_secret}."
            )

        server = Server(settings.ollama_host, settings.key)
        memory = sum(gpu.memory for gpu in gpus)
        choice = choose(memory, settings.ollama_model, settings.context)
        choice = _Setup(settings, platform, bool(gpus), server, progress).provide(choice)
        loaded = progress.run(
            f"Loading {choice.model}",
            lambda _: server.load(ollama_name(choice.model), choice.context),
        )
        for line in _report(choice.model, server, loaded, bool(gpus)):
            progress.say(line)
    if save:
        key = None if server.ours else settings.plain_key
        # The context as asked for, not as the model caps it: the next boot must ask the same.
        Connection(host=server.url, model=choice.model, context=choice.context, key=key).save()
    daemon = server.daemon if server.ours else None
    return Booted("ollama", server.url, choice.model, loaded.context, loaded.on_gpu, daemon)


class _Source(Protocol):
    """Where a model comes from."""

    disk_needed: int

    def add_to(self, server: Server, bar: Bar) -> None: ...


@dataclass(frozen=True)
class _Setup:
    settings: Settings
    platform: Platform
    gpu: bool
    server: Server
    progress: Progress

    def provide(self, choice: Choice) -> Choice:
        """Leave the server running with this model, or with its fallback. Returns which."""
        try:
            folder("cache").mkdir(parents=True, exist_ok=True)
            # An Ollama that starts deletes unfinished imports, those of another boot too.
            with self._take_turn(FileLock(folder("cache") / "boot.lock")):
                return self._provide(choice)
        except Unreachable as error:
            raise AgentError(f"{error} {self.platform.get_online}") from None
        except OSError as error:
            raise AgentError(f"Can't set Ollama up: {error}. {self.platform.get_disk}") from None

    def _take_turn(self, lock: FileLock) -> AbstractContextManager[object]:
        try:
            return lock.acquire(timeout=2)
        except Timeout:
            self.progress.say("Waiting for another boot on this machine to finish.")
            return lock.acquire()

    def _provide(self, choice: Choice) -> Choice:
        install = self._start_if_installed(choice.context)
        if not install and self.server.holds(ollama_name(choice.model)):
            return choice
        try:
            source = self._source(choice.model, install)
        except Unreachable as error:
            if not choice.fallback:
                raise
            self.progress.say(f"{error} Trying {choice.fallback} instead.")
            return self._provide(Choice(choice.fallback, choice.context))
        if install or self.server.ours:
            self._check_disk(source.disk_needed + (install.disk_needed if install else 0))
        if install:
            self._start(self.progress.run("Ollama", install.fetch), choice.context)
        self.progress.run(f"Adding {choice.model}", lambda bar: source.add_to(self.server, bar))
        return choice

    def _start_if_installed(self, context: int) -> Install | None:
        """Start Ollama, or return what has to be installed first."""
        if not self.server.ours and self.server.version():
            return None  # The user's own: it is used as it is.
        if not self.server.local:
            raise AgentError(
                f"No Ollama answers at {self.server.url}. Unset OLLAMA_HOST to start one here."
            )
        found = find_ollama(self.settings, gpu=self.gpu)
        if isinstance(found, Install):
            return found
        if self.server.daemon.died:
            self.progress.say("Ollama had stopped. Starting it again.")
        self._start(found, context)
        return None

    def _start(self, program: str, context: int) -> None:
        self.progress.run("Starting Ollama", lambda _: self.server.start(program, context))

    def _source(self, model: str, install: Install | None) -> _Source:
        if not model.lower().startswith("hf:"):
            return RegistryModel(model, self.settings.ollama_registry)
        from agentnb.host.hub import HubModel

        return HubModel(model, install.version if install else self.server.version())

    def _check_disk(self, needed: int) -> None:
        free = shutil.disk_usage(folder("cache")).free
        if free < needed:
            raise AgentError(
                f"The downloads need {size(needed)} of disk, and {size(free)} is free. "
                f"{self.platform.get_disk}"
            )


def _booted_before() -> bool:
    """Whether the saved connection is a boot's, and not a link to another machine."""
    saved = Connection.load()
    return saved is not None and saved.key is None and is_local(saved.host)


def _named(model: str | None) -> str | None:
    """A model's name as typed or pasted into a form; None if the choice is left to us."""
    name = (model or "").strip().strip("\"'")
    return None if name.lower() in ("", "auto") else name


def _loopback(port: int | None) -> str | None:
    if port is None:
        return None
    if not 0 <= port <= 65535:
        raise AgentError(f"There is no port {port}. Give one up to 65535, or 0 for any free one.")
    return f"http://127.0.0.1:{port or free_port()}"


def _describe(platform: Platform, gpus: Sequence[Gpu]) -> str:
    cards = " + ".join(f"{gpu.name} ({gpu.memory / GIB:.0f} GB)" for gpu in gpus)
    found = f"{cards}." if gpus else f"no NVIDIA GPU. {platform.get_gpu}"
    return f"On {platform.name}: {found}".strip()


def _report(model: str, server: Server, loaded: Loaded, gpu: bool) -> list[str]:
    place = {0.0: "the CPU", 1.0: "the GPU"}.get(loaded.on_gpu, "the GPU and the CPU")
    calls = "native tool calls" if loaded.native_tools else "tool calls as text"
    lines = [f"Ready: {model} on {place}, {loaded.context:,} tokens of context, {calls}."]
    if 0 < loaded.on_gpu < 1:
        lines.append(
            f"Only {int(loaded.on_gpu * 100)}% of it fits the GPU, which makes it much slower. "
            "Choose a smaller model or context, or free the GPU of other work."
        )
    elif gpu and server.local and not loaded.on_gpu:
        log = f" Its log is {server.daemon.log}." if server.ours else ""
        lines.append(
            "Ollama does not use the GPU. It needs NVIDIA's driver 550 or newer, "
            f"a build with CUDA, and free GPU memory.{log}"
        )
    return lines
