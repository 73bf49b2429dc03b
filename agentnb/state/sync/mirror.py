"""Keeping a store and its local copy alike, without ever making the work wait for it."""

import filecmp
import math
import threading
from collections.abc import Callable, Collection
from pathlib import Path

from agentnb.errors import AgentError
from agentnb.events import Saved
from agentnb.state.sync import segment
from agentnb.state.sync.replica import Replica
from agentnb.state.sync.stores.protocol import Store, UnlistedError
from agentnb.text import one_line

MAX_COMPARED = 32 * 2**20  # A larger segment that was stored earlier is known by its size.


class Mirror:
    """Uploads to the store in the background.

    `cut` fills the replica, given the store's segments and whether someone waits for it.
    """

    def __init__(
        self, store: Store, replica: Replica, cut: Callable[[Collection[str], bool], None]
    ) -> None:
        self.store = store
        self.replica = replica
        self.replica_lock = threading.Lock()
        self._cut = cut
        self._pulling = threading.Lock()
        self._whole: set[Path] = set()  # The store's segments that have been read or compared.
        self._damaged: set[Path] = set()
        self._changed = threading.Condition()
        self._asked = self._tried = 0  # Saves are counted, so that a flush knows its own.
        self._hurry = self._saving = self._overdue = False
        self._failure = ""
        self._reader: threading.Thread | None = None

    @property
    def saved(self) -> Saved:
        """The last attempt's result. The newest events may be up to one pause behind it."""
        if self._failure:
            return Saved(ok=False, detail=self._failure)
        if not self._tried:
            detail = f"the first save to {self.store.name} is still to come"
            return Saved(ok=False, detail=detail, pending=True)
        return Saved(ok=True, detail=self.store.name)

    def save(self) -> None:
        with self._changed:
            self._asked += 1
            if not self._saving:
                self._saving = True
                threading.Thread(target=self._keep_saving, name="agentnb-save", daemon=True).start()

    def flush(self) -> Saved:
        with self._changed:
            self.save()
            wanted, self._hurry = self._asked, True
            self._changed.notify_all()
            # A save that has hung once is not waited for again.
            patience = 0 if self._overdue else self.store.patience
            if not self._changed.wait_for(lambda: self._tried >= wanted, patience):
                self._overdue = True
                self._failure = f"{self.store.name} is slow to answer. Saving goes on meanwhile."
            return self.saved

    def fetch(self) -> str:
        """Bring the local copy up to date, for as long as that makes progress. Tells a failure."""
        failures = []

        def read() -> None:
            try:
                self._pull()
            except Exception as error:  # Nothing that a store does may stop the work.
                failures.append(self._explain(error))

        self.store.connect()
        if not (self._reader and self._reader.is_alive()):
            self._reader = threading.Thread(target=read, name="agentnb-fetch", daemon=True)
            self._reader.start()
            progress = -1
            while self._reader.is_alive() and progress < len(self._whole):
                progress = len(self._whole)
                self._reader.join(self.store.patience)
        if self._reader.is_alive():
            return f"{self.store.name} does not answer."
        return "".join(failures)

    def _keep_saving(self) -> None:
        while True:
            with self._changed:
                if self._tried == self._asked:
                    self._saving = False
                    return
                asked, is_awaited, self._hurry = self._asked, self._hurry, False
            try:
                self._push(is_awaited)
                failure = ""
            except Exception as error:
                failure = self._explain(error)
            with self._changed:
                self._tried, self._failure, self._overdue = asked, failure, False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._hurry, self.store.pause)

    def _pull(self) -> dict[str, Path]:
        """Copy what is new in the store. Gives all of the store's segments."""
        stored: dict[str, Path] = {}
        try:
            for path in self.store.files():
                stored |= {path.name: path} if segment.NAME.fullmatch(path.name) else {}
        finally:  # What was listed before a failure is still worth having.
            with self._pulling:
                self._copy(stored)
        return stored

    def _copy(self, stored: dict[str, Path]) -> None:
        """The newest first, since they may replace others."""
        catalog, replaced = self.replica.catalog, set[str]()
        for name in sorted(stored, reverse=True):
            path, own = stored[name], catalog.folder / name
            if not (name in replaced or own.exists() or path in self._damaged):
                is_whole = segment.copy(path, catalog.folder, catalog.damaged_folder)
                (self._whole if is_whole else self._damaged).add(path)
            if own.exists():
                replaced.update(segment.replaced_by(own))
        with self.replica_lock:
            for path in catalog.damaged_folder.glob("*.agentnb"):
                if path.name in replaced or path.name not in stored:
                    path.unlink()
            catalog.refresh()

    def _push(self, is_awaited: bool) -> None:
        try:
            stored = self._pull()
        except UnlistedError:
            stored = {}
        try:
            with self.replica_lock:
                self.replica.tidy(stored)
                self._cut(stored, is_awaited)
                self.replica.tidy({*stored, *self.replica.catalog.paths()})
        finally:  # What was cut before a failure is still worth saving.
            self._upload(stored)

    def _upload(self, stored: dict[str, Path]) -> None:
        """Send new segments. An old one is deleted only once its replacement has been read back."""
        own = sorted(self.replica.catalog.paths().values())
        if missing := [path for path in own if not self._is_held(path, stored, MAX_COMPARED)]:
            self._whole.intersection_update(stored.values())
            self.store.put(missing)
            stored = self._pull()
            for path in missing:
                if not self._is_held(path, stored, math.inf):
                    raise AgentError(f"{path.name} did not arrive whole.")
        for name in stored.keys() & {name for path in own for name in segment.replaced_by(path)}:
            self.store.remove(stored[name])

    def _is_held(self, own: Path, stored: dict[str, Path], most_compared: float) -> bool:
        path = stored.get(own.name)
        if path and path not in self._whole:
            size = own.stat().st_size
            filecmp.clear_cache()
            if size == path.stat().st_size and (
                size > most_compared or filecmp.cmp(own, path, shallow=False)
            ):
                self._whole.add(path)
        return path in self._whole

    def _explain(self, error: Exception) -> str:
        reason = getattr(error, "strerror", None) or str(error) or repr(error)
        return f"{self.store.name}: {one_line(reason, 300).rstrip('.')}."
