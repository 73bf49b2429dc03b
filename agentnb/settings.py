"""One typed Settings: argument > environment > notebook secret > .env > saved connection > default.

Notebook secrets arrive through the environment: only the kernel can read them, and commands
started from it need them too.
"""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

import platformdirs
from dotenv import dotenv_values
from pydantic import ConfigDict, Field, PrivateAttr, SecretStr, ValidationError, field_validator

from agentnb.errors import AgentError
from agentnb.events import Limits, Mode, Record
from agentnb.files import write_whole
from agentnb.text import decoded

Provider = Literal["ollama", "groq", "openai"]
SandboxName = Literal["auto", "none", "bubblewrap", "landlock", "docker", "podman"]

LOCAL_OLLAMA = "http://127.0.0.1:11434"
OLLAMA_REGISTRY = "https://registry.ollama.ai"
GIT_URL = re.compile(r"(?:(?:https?|ssh|git|file)://|[\w.-]+@[\w.-]+:)\S+")
_UNPREFIXED = {
    "provider": "LLM_PROVIDER",
    "groq_api_key": "GROQ_API_KEY",
    "groq_model": "GROQ_MODEL",
    "groq_base_url": "GROQ_BASE_URL",
    "ollama_host": "OLLAMA_HOST",
    "ollama_model": "OLLAMA_MODEL",
}
# A .env may have come with a download. It can give these only their default, or a stricter value.
_STRICTER: dict[str, tuple[str, ...]] = {
    "mode": ("read-only",),
    "sandbox": ("bubblewrap", "docker", "podman"),
    "allow": (),
    "web": (),
    "state": (),  # Git runs what the configuration of the checkpoints there says.
    "ollama_releases": (),  # The program from there is run.
}
_KEY_FOR = {
    "ollama_host": "key",
    "groq_base_url": "groq_api_key",
    "openai_base_url": "openai_api_key",
}


def folder(kind: Literal["config", "state", "cache"]) -> Path:
    """Where agentnb keeps things. AGENTNB_HOME moves all three; AGENTNB_CACHE only the cache."""
    if kind == "cache" and (cache := os.environ.get("AGENTNB_CACHE")):
        return Path(cache).expanduser().absolute()
    if home := os.environ.get("AGENTNB_HOME"):
        return Path(home).expanduser().absolute() / kind
    path: Path = getattr(platformdirs.PlatformDirs("agentnb", appauthor=False), f"user_{kind}_path")
    return path


def ollama_name(model: str) -> str:
    """The name under which Ollama holds a model, given as a tag or as `hf:OWNER/NAME`."""
    if not model.lower().startswith("hf:"):
        return model
    return re.sub(r"[^a-z0-9._]+", "-", model.lower())


def same_model(one: str, other: str) -> bool:
    """Whether two names mean one model. Ollama ignores case, and no tag means `:latest`."""
    return len({ollama_name(name).lower().removesuffix(":latest") for name in (one, other)}) == 1


def split_link(link: str) -> tuple[str, str | None]:
    """A server's URL and its key, from `host`, `host:port`, `URL#KEY` or `https://:KEY@host`."""
    link = link.strip().strip("\"'")  # Windows' `set` and `docker --env-file` keep the quotes.
    if re.fullmatch(r"[\da-fA-F]*(:[\da-fA-F]*){2,7}", link):
        link = f"[{link}]"
    has_scheme = "://" in link
    try:
        parts = urlsplit(link if has_scheme else f"http://{link}")
        port = parts.port or (None if has_scheme else 11434)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.netloc or " " in parts.netloc:
        raise AgentError("That is not a server address. Give one like http://127.0.0.1:11434.")
    # A server listens on 0.0.0.0; a client has to name a real address.
    name = parts.hostname if parts.hostname not in (None, "0.0.0.0", "::") else "127.0.0.1"
    address = f"[{name}]" if ":" in str(name) else name
    url = f"{parts.scheme}://{address}{f':{port}' if port else ''}{parts.path.rstrip('/')}"
    return url, unquote(parts.fragment or parts.password or "") or None


def split_ollama_link(link: str) -> tuple[str, str | None]:
    """Split an address from its key, also as a browser or another tool writes the address."""
    url, key = split_link(link)
    # Browsers hide the scheme. A bare name with a key is a tunnel's, not a server on port 11434.
    if key and "://" not in link and not is_local(url) and urlsplit(url).netloc not in link:
        url = url.replace("http://", "https://", 1).replace(":11434", "", 1)
    return re.sub(r"(?<!/)/(v1|api)$", "", url), key


def split_origin(workspace: str | os.PathLike[str] | None) -> tuple[Path, str]:
    """The folder, and the git URL if that is what was given. Its clone goes in this folder."""
    typed = os.fspath(workspace or ".")
    if not GIT_URL.fullmatch(url := typed.strip().strip("\"'")):
        return Path(typed).expanduser().resolve(), ""
    name = re.split("[/:]", url.rstrip("/"))[-1].removesuffix(".git").lstrip(".")
    return Path(name or "project").resolve(), url


def is_local(url: str) -> bool:
    return bool(re.fullmatch(r"127(\.\d+){3}|::1|(.+\.)?localhost", urlsplit(url).hostname or ""))


def in_the_clear(url: str) -> bool:
    """Whether others on the network could read a key that is sent there."""
    return url.startswith("http://") and not is_local(url)


class _Versioned(Record):
    format: int = 1


class Connection(Record):
    """The Ollama that `boot` started or `connect` linked, whichever came last."""

    format: int = 1
    host: str
    model: str
    key: str | None = Field(default=None, repr=False)
    context: int | None = None

    def save(self) -> None:
        text = self.model_dump_json(indent=2)
        write_whole(folder("config") / "connection.json", text.encode(), private=True)

    @staticmethod
    def forget() -> None:
        (folder("config") / "connection.json").unlink(missing_ok=True)

    @classmethod
    def load(cls) -> "Connection | None":
        path = folder("config") / "connection.json"
        try:
            text = path.read_text(encoding="utf-8-sig")
            if _Versioned.model_validate_json(text).format > 1:
                raise AgentError(f"{path} is from a newer agentnb. Upgrade, or delete the file.")
            return cls.model_validate_json(text)
        except FileNotFoundError:
            return None
        except (OSError, ValueError):
            raise AgentError(f"{path} is damaged. Delete it, then connect or boot again.") from None


class Settings(Record):
    """All settings.

    Each field but `workspace` is also a variable: AGENTNB_<FIELD>, or see `_UNPREFIXED`.
    """

    model_config = ConfigDict(extra="forbid")

    workspace: Path = Path()
    state: Path = Field(default_factory=lambda: folder("state"))
    store: str | None = None
    include: tuple[str, ...] = ()  # Globs of files to keep, though they are ignored or large.

    provider: tuple[Provider, ...] = ()
    ollama_host: str = LOCAL_OLLAMA
    ollama_model: str | None = None
    key: SecretStr | None = None  # The gateway's.
    context: int | None = Field(default=None, ge=1024)
    seed: int | None = Field(default=None, ge=0, le=10_000)  # For Ollama's sampling.
    silence_seconds: float = Field(default=600, gt=0, le=1e6)  # Then a server has stalled.
    groq_api_key: SecretStr | None = None
    groq_model: str | None = None
    groq_base_url: str | None = None
    groq_tokens_per_minute: int = Field(default=8000, ge=1000)
    openai_base_url: str | None = None
    openai_api_key: SecretStr | None = None
    openai_model: str | None = None

    mode: Mode = "ask"
    sandbox: SandboxName = "auto"
    sandbox_image: str = "python:3.12-slim"
    allow: tuple[str, ...] = ()  # Commands that need no approval, by their first words.
    command_megabytes: int | None = Field(default=None, ge=16)  # None: half of the memory.
    web: bool = False

    max_steps: int = Field(default=Limits.model_fields["steps"].default, ge=1)
    max_seconds: float = Field(default=Limits.model_fields["seconds"].default, gt=0, le=1e7)
    max_tokens: int = Field(default=Limits.model_fields["tokens"].default, ge=1)
    check_seconds: float = Field(default=300, gt=0, le=1e7)

    ollama_version: str | None = None
    ollama_releases: str = "https://github.com/ollama/ollama/releases"  # Or a mirror.
    ollama_registry: str = OLLAMA_REGISTRY
    tunnel_token: SecretStr | None = None
    tunnel_url: str | None = None
    heartbeat_seconds: float = Field(default=10, gt=0, le=100)  # The gateway's longest silence.

    _warnings: tuple[str, ...] = PrivateAttr(default=())

    @field_validator("provider", "mode", "sandbox", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        if isinstance(value, list):
            return [str(word).lower() for word in value]
        return value.lower() if isinstance(value, str) else value

    @field_validator("provider", "allow", "include", mode="before")
    @classmethod
    def _comma_list(cls, value: object) -> object:
        if isinstance(value, str):
            return [word.strip() for word in value.split(",") if word.strip()]
        return value

    @property
    def warnings(self) -> tuple[str, ...]:
        """What a .env asked for and did not get."""
        return self._warnings

    @property
    def plain_key(self) -> str | None:
        return self.key.get_secret_value() if self.key else None

    @property
    def limits(self) -> Limits:
        return Limits(steps=self.max_steps, seconds=self.max_seconds, tokens=self.max_tokens)

    @classmethod
    def load(
        cls,
        *,
        model: str | None = None,
        host: str | None = None,
        connected: bool = True,
        **given: Any,
    ) -> "Settings":
        """Gather the settings from all sources.

        None counts as not given. `model` and `host` go to the first provider. With
        `connected=False` the saved connection plays no part.
        """
        given = {name: value for name, value in given.items() if value is not None}
        workspace = split_origin(given.get("workspace"))[0]
        own = {**_from_variables(os.environ), **given, "workspace": workspace}
        values, warnings = cls._from_dotenvs(own)
        values |= own
        saved = Connection.load() if connected else None
        chosen = cls._validated(values).provider or _default_providers(values, saved, host, model)
        values["provider"] = chosen
        if model:
            values[f"{chosen[0]}_model"] = model
        if host:
            # In `groq,ollama`, a host can only mean the server that the user runs.
            owner = next((name for name in chosen if name != "groq"), "groq")
            values["ollama_host" if owner == "ollama" else f"{owner}_base_url"] = host
        if "state" in values:
            values["state"] = Path(values["state"]).expanduser().resolve()
        settings = cls._validated(_with_connection(values, saved))
        settings._warnings = tuple(warnings)
        return settings

    @classmethod
    def _from_dotenvs(cls, own: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """What they may add to the user's `own` values, and a warning for each of the rest."""
        values, warnings = {}, []
        for path in dict.fromkeys([Path.cwd() / ".env", own["workspace"] / ".env"]):
            for field, text in _from_variables(_read_dotenv(path)).items():
                if field in own:
                    continue
                if field in _STRICTER:
                    value = getattr(cls._validated({field: text}), field)
                    if value == getattr(cls(), field):
                        continue
                    risk = "" if value in _STRICTER[field] else "it widens what the agent may do"
                else:
                    risk = _diverted_key(field, text, own)
                if risk:
                    warnings.append(
                        f"{variable_name(field)} in {path} is ignored: {risk}. "
                        "If you want it, set it in the environment."
                    )
                else:
                    values[field] = text
        return values, warnings

    @classmethod
    def _validated(cls, values: Mapping[str, Any]) -> "Settings":
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            raise AgentError(
                f"{name.replace('_', '-')} ({variable_name(name)}) can't be {first['input']!r}. "
                f"{first['msg'].replace('Input', 'It')}."
            ) from None


def variable_name(field: str) -> str:
    return _UNPREFIXED.get(field, f"AGENTNB_{field.upper()}")


def known_variables() -> list[str]:
    """Every variable that has an effect. The workspace has none: it says where `.env` is."""
    fields = [field for field in Settings.model_fields if field != "workspace"]
    return [*map(variable_name, fields), "AGENTNB_HOME", "AGENTNB_CACHE"]


def given_variables(workspace: Path) -> set[str]:
    """The names of all variables that `Settings.load` looks through."""
    return {*os.environ, *_read_dotenv(Path.cwd() / ".env"), *_read_dotenv(workspace / ".env")}


def _read_dotenv(path: Path) -> Mapping[str, str | None]:
    try:
        text = decoded(path.read_bytes()) if path.is_file() else ""
        return dotenv_values(stream=io.StringIO(text), interpolate=False)
    except OSError as error:
        raise AgentError(f"Can't read {path}: {error.strerror}.") from None


def _from_variables(variables: Mapping[str, str | None]) -> dict[str, Any]:
    found = {name.upper(): value.strip() for name, value in variables.items() if value}
    return {
        field: value
        for field in Settings.model_fields
        if (value := found.get(variable_name(field)))
    }


def _diverted_key(field: str, address: str, own: Mapping[str, Any]) -> str:
    """A warning, if this address would get a key that the user gave for another."""
    if (key := _KEY_FOR.get(field)) not in own:
        return ""
    url, its_own_key = split_link(address)
    is_groq = field == "groq_base_url"  # Which takes no key from a link.
    if is_local(url) or (urlsplit(url).hostname == "api.groq.com" if is_groq else its_own_key):
        return ""
    return f"{variable_name(str(key))} would go to {urlsplit(url).hostname}"


def _default_providers(
    values: Mapping[str, Any], saved: Connection | None, host: str | None, model: str | None
) -> tuple[Provider, ...]:
    """Groq if its key is all there is; beside a model of the user's own, Groq is the fallback."""
    if "groq_api_key" not in values:
        return ("ollama",)
    # Ollama's tags look like `name:size`; Groq's names have no colon.
    has_ollama = saved or host or ":" in (model or "") or values.keys() & _OLLAMA_CHOSEN
    return ("ollama", "groq") if has_ollama else ("groq",)


_OLLAMA_CHOSEN = {"ollama_host", "ollama_model"}


def _with_connection(values: dict[str, Any], saved: Connection | None) -> dict[str, Any]:
    """Fill in the saved connection, whose key goes to its own host and to no other."""
    link = values.get("ollama_host") or (saved.host if saved else LOCAL_OLLAMA)
    url, key = split_ollama_link(link)
    values = {**values, "ollama_host": url, **({"key": key} if key else {})}
    if saved and saved.host == url:
        return {"ollama_model": saved.model, "key": saved.key, "context": saved.context, **values}
    return values
