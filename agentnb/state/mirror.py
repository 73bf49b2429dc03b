"""Keeping a store and its local copy alike, without ever making the work wait for it."""

import filecmp
import threading
from pathlib import Path

from agentnb.errors import AgentError
from agentnb.events import Saved
from agentnb.state import segment
from agentnb.state.replica import Replica
from agentnb.state.stores.protocol import Store, UnlistedError
from agentnb.text import one_line


class Mirror:
    def __init__(self, store: Store, replica: Replica) -> None:
        self.store = store
        self.replica = replica
        self.replica_lock = threading.Lock()
        self.damaged: set[str] = set()  # The store's segments that failed their checksum.
        self._whole: set[Path] = set()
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
            while self._reader.is_alive() and progress < (progress := len(self._whole)):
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
                asked, self._hurry = self._asked, False
            try:
                self._push()
                failure = ""
            except Exception as error:
                failure = self._explain(error)
            with self._changed:
                self._tried, self._failure, self._overdue = asked, failure, False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._hurry, self.store.pause)

    def _pull(self) -> dict[str, Path]:
        """Copy what is new in the store. Gives the segments that the store holds whole."""
        folder, held = self.replica.catalog.folder, {}
        for path in self.store.files():
            if not segment.NAME.fullmatch(path.name):
                continue
            own = folder / path.name
            if path in self._whole or (
                _same_size(own, path) if own.exists() else segment.copy_if_whole(path, folder)
            ):
                self._whole.add(path)
                held[path.name] = path
            else:
                self.damaged.add(path.name)
        return held

    def _push(self) -> None:
        try:
            held = self._pull()
        except UnlistedError:
            held = {}
        try:
            with self.replica_lock:
                self.replica.cut()
        finally:  # What was cut before a failure is still worth saving.
            self._upload(held)

    def _upload(self, held: dict[str, Path]) -> None:
        own = self.replica.catalog.paths()
        if missing := [own[name] for name in sorted(own.keys() - held.keys())]:
            self.store.put(missing)
            held = self._pull()
            for path in missing:
                if path.name not in held or not filecmp.cmp(path, held[path.name], shallow=False):
                    self._whole.discard(held.get(path.name, path))
                    raise AgentError(f"{path.name} did not arrive whole.")

    def _explain(self, error: Exception) -> str:
        reason = getattr(error, "strerror", None) or str(error) or repr(error)
        return f"{self.store.name}: {one_line(reason, 300).rstrip('.')}."


def _same_size(one: Path, other: Path) -> bool:
    return one.stat().st_size == other.stat().st_size
