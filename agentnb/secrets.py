"""What the model never sees: closed files, keys in the environment, and their values in text."""

import fnmatch
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from urllib.parse import unquote

from dotenv import dotenv_values
from pydantic import SecretStr

from agentnb.settings import Settings

MASK = "[secret]"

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
SECRET_PATTERNS = (*_FILES, *(f"!{name}" for name in _OPEN), *(f"{name}/" for name in _FOLDERS))


def _any_of(globs: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)), re.IGNORECASE)


_DOTENV, _CLOSED, _EXEMPT = _any_of(_DOTENVS), _any_of((*_FILES, *_FOLDERS)), _any_of(_OPEN)

_SECRET_NAME = re.compile(
    r"(?:TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|APIKEY)(?:_|$)"
    r"|(?:^|_)(?:KEY|PASS|PAT|AUTH|COOKIE|DSN|WEBHOOK)(?:_|$)|_PWD$",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^\s:/@]*:([^\s/]+)@|^https?://[^\s#]+#(\S+)$")
_KEY_SHAPE = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])[\w+=-]{24,}")
_PLAIN = re.compile(r"[A-Za-z]{1,11}|[a-z_. -]{1,19}|[0-9.]{1,9}|\$\{?\w+\}?")
_SHORTEST = 6  # Anything shorter turns up in ordinary text by chance.


def is_secret_name(name: str) -> bool:
    # Windows opens `.env.`, `.env ` and `.env::$DATA` as `.env`.
    name = name.partition("::")[0].rstrip(". ")
    return bool(_CLOSED.match(name)) and not _EXEMPT.match(name)


def is_secret(path: PurePath) -> bool:
    """Judged by name alone, in any letter case. Resolve links before asking."""
    return is_secret_name(path.name) or any(part.lower() in _FOLDERS for part in path.parts)


class Secrets:
    """The secret values that this process knows of."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        # Longest first, so that a secret that holds another is masked whole.
        kept = {value for value in values if len(value) >= _SHORTEST}
        self._values = sorted(kept, key=len, reverse=True)

    @classmethod
    def gather(cls, settings: Settings) -> "Secrets":
        values = [value.get_secret_value() for _, value in settings if isinstance(value, SecretStr)]
        values += _secret_values(os.environ, closed=False)
        for variables in _dotenvs({Path.cwd(), settings.workspace}):
            values += _secret_values(variables, closed=True)
        return cls(values)

    def mask(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK)
        return text

    def environment(self) -> dict[str, str]:
        """This process's variables, less any that is named like a secret or holds one."""
        return {
            name: value
            for name, value in os.environ.items()
            if not (_SECRET_NAME.search(name) or _URL_PASSWORD.search(value))
            and self.mask(value) == value
        }


def _secret_values(variables: Mapping[str, str | None], *, closed: bool) -> Iterator[str]:
    """A plain word is left out even as a password: masking `postgres` would mangle the code."""
    for name, given in variables.items():
        value = (given or "").strip()
        found = [part for match in _URL_PASSWORD.findall(value) for part in match]
        found += map(unquote, tuple(found))
        is_path = value.startswith(("/", "./", "~/")) and os.path.exists(value)  # noqa: PTH110
        if (_SECRET_NAME.search(name) and not is_path) or (closed and _KEY_SHAPE.fullmatch(value)):
            found += [value, *filter(_KEY_SHAPE.search, value.splitlines())]
        yield from (secret for secret in found if not _PLAIN.fullmatch(secret))


def _dotenvs(folders: Iterable[Path]) -> Iterator[Mapping[str, str | None]]:
    for path in (path for folder in folders for path in folder.glob("*[eE][nN][vV]*")):
        if _DOTENV.match(path.name) and is_secret(path):
            try:
                yield dotenv_values(path, encoding="utf-8-sig", interpolate=False)
            except (OSError, UnicodeDecodeError):
                continue  # The file stays closed; only its values go unmasked.
