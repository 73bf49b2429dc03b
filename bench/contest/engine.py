"""The Ollama that all contestants share."""

import time
from dataclasses import dataclass
from typing import Any

import httpx

from agentnb.errors import AgentError
from agentnb.text import one_line

LOAD_SECONDS = 600


@dataclass(frozen=True)
class Engine:
    url: str
    model: str
    context: int

    def reset(self) -> None:
        """Load the model afresh: no run finds another's prompt cached, or waits for its reply."""
        self._ask("/api/chat", {"model": self.model, "keep_alive": 0})
        deadline = time.monotonic() + LOAD_SECONDS
        while self._loaded():
            if time.monotonic() > deadline:
                raise AgentError(f"{self.model} stays busy. Stop its other users, then run again.")
            time.sleep(0.1)
        self._ask("/api/chat", self.pinned({}))

    def pinned(self, body: dict[str, Any], **options: int) -> dict[str, Any]:
        """A request that can't make the server load anything anew."""
        settled = {**(body.get("options") or {}), "num_ctx": self.context, **options}
        return {**body, "model": self.model, "keep_alive": -1, "options": settled}

    def has_tools(self) -> bool:
        return "tools" in self._ask("/api/show", {"model": self.model}).get("capabilities", ())

    def _loaded(self) -> bool:
        names = {model["name"] for model in self._ask("/api/ps")["models"]}
        return bool(names & {self.model, f"{self.model}:latest"})

    def _ask(self, path: str, body: dict[str, Any] | None = None) -> Any:
        method = "POST" if body else "GET"
        try:
            response = httpx.request(
                method, self.url + path, json=body, timeout=LOAD_SECONDS, trust_env=False
            )
            return response.raise_for_status().json()
        except httpx.HTTPStatusError as error:
            problem = f"answered {one_line(error.response.text)}"
        except (httpx.HTTPError, ValueError):
            problem = "does not answer"
        raise AgentError(
            f"Ollama at {self.url} {problem}. Check --host and --model, or run agentnb.boot()."
        )
