"""Every setting, with its type and its default."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, PrivateAttr, SecretStr, ValidationError, field_validator

from agentnb.errors import AgentError
from agentnb.events import Limits, Mode, Record
from agentnb.settings.addresses import LOCAL_OLLAMA, OLLAMA_REGISTRY
from agentnb.settings.connection import EngineName
from agentnb.settings.destinations import Destinations
from agentnb.settings.folders import folder
from agentnb.settings.variables import variable_name

Provider = Literal["ollama", "groq", "openai", "gemini", "openrouter", "mistral", "nvidia"]
Thinking = Literal["none", "short", "long"]
SandboxName = Literal["auto", "none", "bubblewrap", "landlock", "docker", "podman"]


class Settings(Record):
    """All settings.

    Each field but `workspace` is also a variable: AGENTNB_<FIELD>, or see `variable_name`.
    """

    model_config = ConfigDict(extra="forbid")

    workspace: Path = Path()
    state: Path = Field(default_factory=lambda: folder("state"))
    store: str | None = None
    include: tuple[str, ...] = ()  # Globs of files to keep, though they are ignored or large.

    provider: tuple[Provider, ...] = ()
    engine: EngineName | None = None  # What `boot` starts.
    thinking: Thinking = "short"
    ollama_host: str = LOCAL_OLLAMA
    ollama_model: str | None = None
    key: SecretStr | None = None  # The gateway's.
    context: int | None = Field(default=None, ge=1024)
    seed: int | None = Field(default=None, ge=0, le=10_000)  # For an engine's sampling.
    silence_seconds: float = Field(default=600, gt=0, le=1e6)  # Then a server has stalled.
    groq_api_key: SecretStr | None = None
    groq_model: str | None = None
    groq_base_url: str | None = None
    groq_tokens_per_minute: int = Field(default=8000, ge=1000)
    openai_base_url: str | None = None
    openai_api_key: SecretStr | None = None
    openai_model: str | None = None
    gemini_api_key: SecretStr | None = None
    gemini_model: str | None = None
    gemini_base_url: str | None = None
    openrouter_api_key: SecretStr | None = None
    openrouter_model: str | None = None
    openrouter_base_url: str | None = None
    mistral_api_key: SecretStr | None = None
    mistral_model: str | None = None
    mistral_base_url: str | None = None
    nvidia_api_key: SecretStr | None = None
    nvidia_model: str | None = None
    nvidia_base_url: str | None = None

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
    _untrusted: tuple[Destinations, ...] = PrivateAttr(default=())

    @field_validator("provider", "engine", "thinking", "mode", "sandbox", mode="before")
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
    def untrusted(self) -> tuple[Destinations, ...]:
        """What a .env would send, and where, that the user has not yet been asked about."""
        return self._untrusted

    @property
    def plain_key(self) -> str | None:
        return self.key.get_secret_value() if self.key else None

    @property
    def limits(self) -> Limits:
        return Limits(steps=self.max_steps, seconds=self.max_seconds, tokens=self.max_tokens)

    @staticmethod
    def load(**given: Any) -> "Settings":
        """Gather the settings from all sources. See `sources.load`."""
        from agentnb.settings.sources import load

        return load(**given)

    @classmethod
    def validated(cls, values: Mapping[str, Any]) -> "Settings":
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            raise AgentError(
                f"{name.replace('_', '-')} ({variable_name(name)}) can't be {first['input']!r}. "
                f"{first['msg'].replace('Input', 'It')}."
            ) from None


def known_variables() -> list[str]:
    """Every variable that has an effect. The workspace has none: it says where `.env` is."""
    fields = [field for field in Settings.model_fields if field != "workspace"]
    return [*map(variable_name, fields), "AGENTNB_HOME", "AGENTNB_CACHE"]
