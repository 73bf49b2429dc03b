"""`agentnb doctor`: one finding for each part of the set-up, with the way to mend it.

It asks only the servers that a run would ask, spends no tokens, and changes nothing.
"""

import difflib
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from agentnb.errors import AgentError
from agentnb.halt import Halt
from agentnb.host.platform import detect
from agentnb.host.progress import size
from agentnb.host.remote import LinkError, Listed, Remote, in_the_clear
from agentnb.host.tunnel import INSTALL, find_cloudflared, named_url
from agentnb.models.choose import available_models, open_model
from agentnb.models.protocol import Profile
from agentnb.secrets import Secrets
from agentnb.settings import (
    Provider,
    Settings,
    folder,
    given_variables,
    is_local,
    ollama_name,
    variable_name,
)
from agentnb.text import one_line
from agentnb.tools.shell import Shell

LEAST_DISK = 200 * 2**20
DISK_FOR_A_MODEL = 8 * 2**30


@dataclass(frozen=True)
class Finding:
    """One that is ok and still has a `mend` is advice."""

    ok: bool
    topic: str
    detail: str
    mend: str = ""


Check = Callable[[Settings], Iterator[Finding]]


def examine(settings: Settings) -> Iterator[Finding]:
    """A part that fails does not keep the others from being examined."""
    secrets = Secrets.gather(settings)
    checks: list[tuple[str, Check]] = [
        ("settings", _settings),
        ("git", _git),
        *((name, _PROVIDERS[name]) for name in dict.fromkeys(settings.provider)),
        ("sandbox", _sandbox),
        ("store", _store),
        ("disk", _disk),
        ("cloudflared", _cloudflared),
    ]
    for topic, check in checks:
        for found in _or_failure(topic, check(settings)):
            yield Finding(
                found.ok, found.topic, secrets.mask(found.detail), secrets.mask(found.mend)
            )


def _or_failure(topic: str, findings: Iterator[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except AgentError as error:
        # Every such message is a sentence on the fault, and then what to do about it.
        problem, _, mend = str(error).partition(". ")
        yield Finding(False, topic, problem + "." if mend else problem, mend)


def _settings(settings: Settings) -> Iterator[Finding]:
    if settings.workspace.is_dir():
        chosen = f"Provider {', then '.join(settings.provider)}; mode {settings.mode}"
        yield Finding(True, "settings", f"{chosen}; workspace {settings.workspace}.")
    else:
        mend = "Create it, or give another with --workspace."
        yield Finding(False, "settings", f"There is no folder {settings.workspace}.", mend)
    known = [*map(variable_name, Settings.model_fields), "AGENTNB_HOME", "AGENTNB_CACHE"]
    names = {name.upper() for name in given_variables(settings.workspace)}
    for name in sorted(names - {*known, "OLLAMA_MODELS"}):  # That one is Ollama's own.
        # Other programs' variables stand here too, so without the prefix it takes a closer match.
        likeness = 0.8 if name.startswith("AGENTNB_") else 0.9
        for meant in difflib.get_close_matches(name, known, 1, likeness):
            yield Finding(True, "settings", f"{name} is no setting.", f"Did you mean {meant}?")


def _git(_: Settings) -> Iterator[Finding]:
    try:
        said = subprocess.run(["git", "--version"], capture_output=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        mend = "Install it from https://git-scm.com/downloads."
        yield Finding(False, "git", "git does not run, and checkpoints need it.", mend)
    else:
        yield Finding(True, "git", one_line(said.stdout.decode(errors="replace")) + ".")


def _ollama(settings: Settings) -> Iterator[Finding]:
    url, key = settings.ollama_host, settings.key.get_secret_value() if settings.key else None
    topic, remote = "link" if key else "ollama", Remote(url, key)
    if key and in_the_clear(url):
        yield Finding(True, topic, "The key travels unencrypted.", "Use an https link.")
    try:
        loaded = remote.loaded()
    except LinkError as error:
        yield Finding(False, topic, error.problem, error.mend)
        return
    yield Finding(True, topic, f"Ollama answers at {remote.address}.")
    profile = _profile(settings, "ollama")
    yield _model(profile, "model")
    held = next((model for model in loaded if _plain(model.name) == _plain(profile.name)), None)
    yield _placement(held, here=is_local(url) and not key)


def _placement(model: Listed | None, *, here: bool) -> Finding:
    if not model:
        mend = "Run doctor again after a request, to see whether it uses the GPU."
        return Finding(True, "gpu", "The model is not loaded at present.", mend)
    if model.size_vram >= model.size:
        return Finding(True, "gpu", "All of the model is on the GPU.")
    if model.size_vram:
        detail = f"Only {100 * model.size_vram // model.size}% of the model is on the GPU."
        return Finding(True, "gpu", detail, "For speed, boot a smaller model or context.")
    local = detect().get_gpu or "Borrow a GPU with serve.ipynb, or set GROQ_API_KEY."
    mend = local if here else "Choose a GPU runtime where the model is, and share it again."
    return Finding(True, "gpu", "The model runs on the CPU, which is slow.", mend)


def _hosted(provider: Provider, settings: Settings) -> Iterator[Finding]:
    offered = available_models(_only(settings, provider))
    profile = _profile(settings, provider)
    if not offered or _plain(profile.name) in map(_plain, offered):
        yield _model(profile, provider)
    else:
        variable, others = variable_name(f"{provider}_model"), one_line(", ".join(offered), 200)
        detail = f"The server answers, but does not offer {profile.name}."
        yield Finding(False, provider, detail, f"Set {variable} to one of: {others}")


def _model(profile: Profile, topic: str) -> Finding:
    detail = f"{profile.name}, {profile.context_tokens:,} tokens of context"
    if profile.dialect == "native":
        return Finding(True, topic, f"{detail}, native tool calls.")
    mend = "It works, but a model that takes tools does better."
    return Finding(True, topic, f"{detail}, tool calls as text.", mend)


def _plain(model: str) -> str:
    return ollama_name(model).removesuffix(":latest")


def _profile(settings: Settings, provider: Provider) -> Profile:
    return open_model(_only(settings, provider)).profile()


def _only(settings: Settings, provider: Provider) -> Settings:
    """Without its fallbacks, which would hide a fault."""
    return settings.model_copy(update={"provider": (provider,)})


_PROVIDERS: dict[Provider, Check] = {
    "ollama": _ollama,
    "groq": partial(_hosted, "groq"),
    "openai": partial(_hosted, "openai"),
}


def _sandbox(settings: Settings) -> Iterator[Finding]:
    if not settings.workspace.is_dir():
        return
    shell = Shell(settings, Secrets.gather(settings))
    try:
        ran = shell.run("echo ready", Halt())
    finally:
        shell.close()
    if ran.exit_code:
        detail = f"Commands fail in the sandbox {shell.sandbox}: {one_line(ran.output, 200)}"
        yield Finding(False, "sandbox", detail, "Choose another with --sandbox.")
    elif shell.sandbox == "none":
        detail = f"None: approved commands run with all your rights ({shell.description})."
        yield Finding(True, "sandbox", detail, "Use --sandbox docker or, on Linux, bubblewrap.")
    else:
        yield Finding(True, "sandbox", f"{shell.sandbox} ({shell.description}).")


def _store(settings: Settings) -> Iterator[Finding]:
    if not settings.store:
        platform = detect()
        store = "drive" if platform.name == "Colab" else "kaggle:OWNER/NAME"
        mend = f"This machine will vanish. Set AGENTNB_STORE={store}." if platform.hosted else ""
        yield Finding(True, "store", "None: runs are kept on this machine only.", mend)


def _disk(settings: Settings) -> Iterator[Finding]:
    try:
        place = _existing(settings.state)
        tempfile.TemporaryFile(dir=place).close()
        free, for_models = (
            shutil.disk_usage(at).free for at in (place, _existing(folder("cache")))
        )
    except OSError as error:
        detail = f"Can't write in {settings.state}: {error.strerror}."
        yield Finding(False, "disk", detail, "Give another folder with --state.")
        return
    detail = f"{size(free)} free for runs in {settings.state}."
    if free < LEAST_DISK:
        yield Finding(False, "disk", detail, "Free some space, or give another with --state.")
    else:
        yield Finding(True, "disk", detail)
    boots_here = "ollama" in settings.provider and is_local(settings.ollama_host)
    if boots_here and for_models < DISK_FOR_A_MODEL:
        detail = f"{size(for_models)} free in {folder('cache')} may not hold another model."
        yield Finding(True, "disk", detail, detect().get_disk)


def _existing(path: Path) -> Path:
    return next(place for place in (path, *path.parents) if place.exists())


def _cloudflared(settings: Settings) -> Iterator[Finding]:
    url = named_url(settings)
    kind = f"the named tunnel {url}" if url else "a quick tunnel"
    if program := find_cloudflared():
        yield Finding(True, "cloudflared", f"{program}, for {kind}.")
    elif broken := shutil.which("cloudflared"):
        yield Finding(True, "cloudflared", f"{broken} does not run.", INSTALL)
    else:
        yield Finding(True, "cloudflared", "Not here. Only sharing needs it, and fetches it then.")
