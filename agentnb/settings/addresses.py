"""The addresses of servers and repositories, as people write them."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from agentnb.errors import AgentError

LOCAL_OLLAMA = "http://127.0.0.1:11434"
OLLAMA_REGISTRY = "https://registry.ollama.ai"
GIT_URL = re.compile(r"(?:(?:https?|ssh|git|file)://|[\w.-]+@[\w.-]+:)\S+")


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
    url = typed.strip().strip("\"'")
    if not GIT_URL.fullmatch(url):
        return Path(typed).expanduser().resolve(), ""
    name = re.split("[/:]", url.rstrip("/"))[-1].removesuffix(".git").lstrip(".")
    return Path(name or "project").resolve(), url


def is_local(url: str) -> bool:
    return bool(re.fullmatch(r"127(\.\d+){3}|::1|(.+\.)?localhost", urlsplit(url).hostname or ""))


def in_the_clear(url: str) -> bool:
    """Whether others on the network could read a key that is sent there."""
    return url.startswith("http://") and not is_local(url)
