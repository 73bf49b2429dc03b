"""What the model never sees: closed files, keys in the environment, and their values in text."""

import fnmatch
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from urllib.parse import unquote

from dotenv import dotenv_values
from pydantic import SecretStr

from agentnb.settings import Settings
from agentnb.text import decoded

MASK = "[secret]"
_MAX_FILE_BYTES = 100_000

_DOTENVS = (".env", ".env.*", "*.env", ".envrc")
_FILES = (
    *_DOTENVS,
    *("*.pem", "*.key", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*"),
    *(".netrc", "_netrc", ".pypirc", ".npmrc", ".pgpass", ".htpasswd", ".git-credentials"),
    *("kaggle.json", "credentials.json", ".credentials.json", "client_secret*.json"),
    *("service_account*.json", "service-account*.json", "*-adminsdk-*.json"),
    *("secrets.toml", "secrets.json", "secrets.yaml", "secrets.yml"),
)
_FOLDERS = (".ssh", ".gnupg", ".aws", ".azure", ".kube", ".kaggle")
_OPEN = ("*.example", "*.sample", "*.template", "*.dist", "example.env", "*.pub", "cacert.pem")


def _any_of(globs: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)), re.IGNORECASE)


_DOTENV, _CLOSED, _EXEMPT = _any_of(_DOTENVS), _any_of((*_FILES, *_FOLDERS)), _any_of(_OPEN)

_WORDS = "TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|(API|ACCESS|SECRET|PRIVATE)_?KEY"
_SURELY_SECRET = re.compile(rf"({_WORDS}|_PASS|_PWD)$", re.IGNORECASE)
_MAYBE_SECRET = re.compile(
    rf"({_WORDS}|SECRETS|CREDENTIALS?)(_|$)|(^|_)(KEY|PASS|PAT|AUTH|COOKIE|DSN|WEBHOOK)(_|$)"
    r"|_PWD$|^GIT_CONFIG_(COUNT|VALUE|PARAMETERS)",  # git's set may carry a login, and goes whole.
    re.IGNORECASE,
)
_IN_URL = re.compile(r"://[^\s:/@]*:([^\s/]+)@|://(\w{20,})@|^https?://[^\s#]+#([\w-]{16,})$")
_MIXED = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])\S{8,}")
_RANDOM = re.compile(r"[A-Za-z0-9+]{20,}")
# Masking `postgres` or `your-key-here` would mangle the code and docs that the model has to edit.
_ORDINARY = re.compile(r".{0,5}|[A-Za-z]{,8}|[0-9.]{,9}|\$\{?\w+\}?|(?i:your)[-_ ][A-Za-z_ -]+")


def is_secret_name(name: str) -> bool:
    # Windows opens `.env.`, `.env ` and `.env::$DATA` as `.env`.
    name = name.partition("::")[0].rstrip(". ")
    return bool(_CLOSED.match(name)) and not _EXEMPT.match(name)


def is_secret(path: PurePath) -> bool:
    """Whether a file is secret, by its name in any letter case. Resolve links before asking."""
    return is_secret_name(path.name) or any(part.lower() in _FOLDERS for part in path.parts)


def names_a_secret(variable: str) -> bool:
    """Whether a variable or column of this name holds a secret."""
    return bool(_SURELY_SECRET.search(variable))


class Secrets:
    """The secret values that this process knows of."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        # Longest first, so that a secret that holds another is masked whole.
        kept = {value for value in values if not _ORDINARY.fullmatch(value)}
        kept |= {json.dumps(value)[1:-1] for value in kept}
        self._values = sorted(kept, key=lambda value: (-len(value), value))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Secrets) and self._values == other._values

    @classmethod
    def gather(cls, settings: Settings, more: Mapping[str, str] | None = None) -> "Secrets":
        values = [value.get_secret_value() for _, value in settings if isinstance(value, SecretStr)]
        values += _secret_values({**os.environ, **(more or {})}, closed=False)
        for folder in {Path.cwd(), settings.workspace}:
            for path in folder.glob("*"):
                values += _values_in(path) if is_secret_name(path.name) else ()
        return cls(values)

    @classmethod
    def among(cls, variables: Mapping[str, str]) -> "Secrets":
        """The secrets among variables: those named like one, and the passwords in URLs."""
        return cls(_secret_values(variables, closed=False))

    def mask(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK)
        return text

    def environment(self) -> dict[str, str]:
        """This process's variables, less any that is named like a secret or holds one."""
        return {
            name: value
            for name, value in os.environ.items()
            if not (_MAYBE_SECRET.search(name) or _IN_URL.search(value))
            and self.mask(value) == value
        }


def _secret_values(variables: Mapping[str, str | None], *, closed: bool) -> Iterator[str]:
    """The secrets among variables. The plainer a name, the more its value must look like a key."""
    for name, given in variables.items():
        value = (given or "").strip()
        for password in (part for match in _IN_URL.findall(value) for part in match):
            yield from (password, unquote(password))
        if value.startswith(("/", "./", "~/")) and not _RANDOM.search(value):
            continue  # The path of a key is not the key.
        is_likely = _MAYBE_SECRET.search(name) or (closed and _RANDOM.search(value))
        if names_a_secret(name) or (is_likely and _MIXED.fullmatch(value)):
            yield from (value, *filter(_RANDOM.search, value.splitlines()))


def _values_in(path: Path) -> list[str]:
    """The secrets in a closed file: a .env's secret variables, or whatever looks like a key."""
    try:
        if not path.is_file() or path.stat().st_size > _MAX_FILE_BYTES:
            return []
        text = decoded(path.read_bytes())
    except OSError:
        return []  # The file stays closed; only its values go unmasked.
    if _DOTENV.match(path.name):
        variables = dotenv_values(stream=io.StringIO(text), interpolate=False)
        return list(_secret_values(variables, closed=True))
    words = re.findall(r"[\w+/-]{20,200}", text)
    return [word for word in words if _RANDOM.search(word) and _MIXED.fullmatch(word)]
