"""A private Kaggle dataset as a store.

Each version of a dataset holds only what was uploaded with it, so every upload carries all
segments, and the number of the newest version that its sender had read. A reader goes back that
far, and so finds the work of a machine whose upload crossed another's.
"""

import shutil
import time
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from pathlib import Path

from agentnb.errors import AgentError
from agentnb.files import kaggle_input, write_whole
from agentnb.state.sync.stores.kaggle_process import ask_kaggle
from agentnb.state.sync.stores.protocol import UnlistedError
from agentnb.text import one_line

_INCLUDES = "includes-version.txt"
_REFUSAL_WAITS = (1, 2, 4)
_PROCESSING_WAITS = (0, 1, 2, 4, 8, 15, 30, 60, 60, 60, 60)


class KaggleStore:
    """A store that is a private dataset."""

    pause = 120.0
    patience = 90.0

    def __init__(self, handle: str, downloads: Path) -> None:
        self.name = f"Kaggle dataset {handle}"
        self._handle = handle
        self._downloads = downloads
        self._versions: list[Path] = []  # Newest first.
        self._fresh_until = 0.0

    def connect(self) -> None:
        """Notebook secrets are in the environment already."""

    def files(self) -> Iterator[Path]:
        try:
            if time.monotonic() >= self._fresh_until:
                self._download()
        except AgentError:
            # An attached dataset can be read with no internet and no credentials.
            for attached in (f"datasets/{self._handle}", self._handle.split("/")[1]):
                yield from (kaggle_input() / attached).rglob("*")
            raise
        for version in reversed(self._versions):
            yield from version.rglob("*")

    def put(self, missing: Sequence[Path]) -> None:
        folder, known = missing[0].parent, self._newest
        write_whole(folder / _INCLUDES, str(known).encode())
        self._call("upload", self._handle, str(folder))
        for wait in _PROCESSING_WAITS:
            time.sleep(wait)
            try:
                self._download()
            except UnlistedError:
                continue
            if self._newest > known:
                return
        raise AgentError("Kaggle is still processing the upload.")

    def remove(self, path: Path) -> None:
        """Do nothing: the newest version lacks it, and only Kaggle's site deletes old ones."""

    @property
    def _newest(self) -> int:
        return int(self._versions[0].name) if self._versions else 0

    def _download(self) -> None:
        newest = self._call("download", self._handle)
        versions = [newest] if newest else []
        number = int(newest.name) - 1 if newest else 0
        while number > max(map(_includes, versions), default=0):
            if older := self._call("download", f"{self._handle}/versions/{number}"):
                versions.append(older)
            number -= 1
        for unused in set(newest.parent.glob("*/")) - set(versions) if newest else ():
            shutil.rmtree(unused, ignore_errors=True)
        self._versions, self._fresh_until = versions, time.monotonic() + self.pause

    def _call(self, *words: str) -> Path | None:
        """Call the client, with retries. Returns a download's folder, or None if there is none."""
        for wait in (*_REFUSAL_WAITS, 0):
            answer = ask_kaggle(words, self._downloads)
            status = answer.get("status")
            if status != HTTPStatus.FORBIDDEN:
                break
            time.sleep(wait)
        if status == HTTPStatus.FORBIDDEN:
            raise UnlistedError(
                "Kaggle refuses access (403): the dataset is new, still being processed, or not "
                "yours. Check its name and KAGGLE_API_TOKEN."
            )
        if status == HTTPStatus.UNAUTHORIZED:
            raise AgentError("Kaggle does not know you (401). Set KAGGLE_API_TOKEN.")
        if "error" in answer and (status, words[0]) != (HTTPStatus.NOT_FOUND, "download"):
            raise AgentError(one_line(str(answer["error"]), 200))
        return Path(str(answer["path"])) if answer.get("path") else None


def _includes(version: Path) -> int:
    try:
        return int(next(version.rglob(_INCLUDES)).read_bytes())
    except (StopIteration, ValueError):
        return 0
