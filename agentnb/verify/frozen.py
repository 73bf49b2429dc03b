"""The files that define "done", and that the model therefore may not change."""

import glob
import hashlib
import os
import re
import shutil
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentnb.code.languages import is_test_file, language_of
from agentnb.events import Frozen, GoalSpec
from agentnb.files import explained, is_settled, signature, write_whole
from agentnb.prompts.text import feedback
from agentnb.secrets import is_secret
from agentnb.tools.environment import project_environment
from agentnb.verify import judges
from agentnb.verify.goal import Protected
from agentnb.verify.graders.known import Graders
from agentnb.verify.inline import SETTINGS, InlineTests, is_python_test, pieces_of_tests
from agentnb.walk import globs

# Beyond these a file is watched by its size and date, and can't be put back.
MAX_COPY_BYTES = 8_000_000
MAX_COPIES_BYTES = 32_000_000
MAX_COPIES = 5000
MAX_EMBEDDING_BYTES = 50_000_000  # A notebook's pictures must not unfreeze its tests.
_MISSING = "missing"


class _Copy(NamedTuple):
    """A frozen file as it was."""

    content: bytes
    mode: int
    modified: int


class FrozenFiles:
    """The frozen files of a run, with copies to put them back from."""

    def __init__(self, root: Path, request: str) -> None:
        self._root, self._request = root, request
        self.aim(GoalSpec(), Protected())

    def aim(self, goal: GoalSpec, protected: Protected) -> None:
        """Start afresh, for this goal. Nothing is frozen until `freeze`."""
        root, self._goal, self._only_new_tests = self._root, goal, protected.only_new_tests
        self._judged, self._embedded = bool(goal.name or goal.guard), protected.embedded
        commands = f"{'' if 'check' in goal.functions else goal.check or ''}\n{goal.guard or ''}"
        self._scripts = {*judges.check_scripts(root, commands, self._request), *protected.judges}
        graded = Graders(commands, root).protected()
        self._scripts |= {*graded.judges}
        commands += f" {protected.command} {graded.command}"
        settings = b"".join(self._read(name) for name in (*SETTINGS, "pytest.ini", "Makefile"))
        named = judges.named_files(root, commands)
        self._inline = InlineTests(commands, named, settings.decode(errors="replace"))
        self._steers = globs(judges.STEERING)
        # The project's own Python runs its tests.
        own = project_environment(root)
        runner = [f"/{own.parent.name}/"] if own else []
        self._steering = globs((*judges.STEERING, *runner) if self._judged else ())
        data = (f"/{glob.escape(name)}/" for name in goal.data if not Path(name).is_absolute())
        chosen = (*goal.freeze, *protected.globs, *data)
        self._chosen, self._released = globs(chosen), globs(goal.unfreeze)
        self.is_active = self._judged or bool(chosen)
        self.read: set[str] = set()  # The evidence that a judge was seen to read.
        self._drafts: Collection[str] = ()
        self._fingerprints: dict[str, str] = {}
        self._pieces: dict[str, Counter[str]] = {}  # Of files that are frozen only in part.
        self._copies: dict[str, _Copy] = {}
        self._room = MAX_COPIES_BYTES
        self._present: set[str] = set()
        self._settled: dict[str, tuple[tuple[int, ...], str]] = {}

    @property
    def fingerprints(self) -> dict[str, str]:
        """The frozen files' digests, less those that hold only on this machine."""
        return {path: mark for path, mark in self._fingerprints.items() if mark[:5] != "size:"}

    def event(self) -> Frozen:
        return Frozen(files=self.fingerprints, read=tuple(sorted(self.read)))

    def __contains__(self, path: str) -> bool:
        """Whether the file tools refuse this path."""
        return (path in self._fingerprints and path not in self._pieces) or self._forbidden(path)

    def judges(self, path: str, *, new: bool = False) -> bool:
        """Whether the file has a say in the tests' verdict. A `new` test only adds to it."""
        if self._steers.match_file(path.lower()):
            return True
        return not new and (path in self._scripts or is_test_file(path))

    @property
    def advice(self) -> str:
        """What to tell a model that has tried to change a frozen file."""
        return feedback.ONLY_TESTS if self._only_new_tests else feedback.NOT_THE_TESTS

    def texts(self) -> list[str]:
        """The evidence itself."""
        whole = (copy for path, copy in self._copies.items() if self.judges(path))
        inner = (piece for path in self._embedded for piece in self._pieces.get(path, ()))
        return [*(copy.content.decode(errors="replace") for copy in whole), *inner]

    @property
    def mention_skips(self) -> bool:
        return any(re.search(rb"skip|xfail", copy.content) for copy in self._copies.values())

    def freeze(self, own: Callable[[], Collection[str]] = tuple) -> None:
        """Take the files as they are now, but for the agent's `own` drafts of new tests."""
        self._drafts = own() if self._only_new_tests else ()
        self._present = self._walk() if self.is_active else set()
        for path in sorted(self._present, key=lambda path: (not language_of(path), path)):
            self._take(path)

    def recall(self, fingerprints: Mapping[str, str], read: Callable[[str], bytes | None]) -> None:
        """Take the files as a run that was killed had them."""
        self.freeze()
        for path in self.fingerprints.keys() - fingerprints.keys():
            self._release(path)
            self._present -= {path} if self._is_planted(path) else set()
        for path, fingerprint in fingerprints.items():
            if self._fingerprints.get(path) == fingerprint or fingerprint.startswith("size:"):
                continue
            was, content = self._copies.pop(path, _Copy(b"", 0o644, 0)), read(path)
            self._present.add(path)
            self._fingerprints[path] = fingerprint
            if content is not None:
                self._copies[path] = was._replace(content=content)
                if not self._is_whole(path):
                    self._pieces[path] = self._pieces_of(path, content)

    def add_read(self, paths: Iterable[str], original: Callable[[str], bytes | None]) -> list[str]:
        """Freeze what a judge has read, and name what is new.

        `original` gives a file as it was, if the agent has changed it already.
        """
        new = sorted(set(paths) - self._fingerprints.keys() - self.read)
        self.read.update(new)
        for path in new:
            self._present.add(path)
            self._take(path)
            if path in self._copies and (content := original(path)) is not None:
                self._copies[path] = self._copies[path]._replace(content=content)
                self._fingerprints[path] = hashlib.sha256(content).hexdigest()
        return [path for path in new if path in self._fingerprints]

    def accept(self, paths: Iterable[str]) -> list[str]:
        """Take those of `paths` that are frozen as they are now, and name those that differ."""
        accepted = []
        for path in sorted(paths) if self.is_active else ():
            was = self._pieces.get(path) or self._fingerprints.get(path)
            self._release(path)
            if os.path.lexists(self._root / path):
                self._present.add(path)
                self._take(path)
            if was != (self._pieces.get(path) or self._fingerprints.get(path)):
                accepted.append(path)
        return accepted

    def release_outputs(self, agents_lines: Callable[[], str] | None) -> bool:
        """What the check builds is no part of the goal. None: the agent has changed nothing."""
        outputs = self.changed()
        if outputs and agents_lines:
            lines = agents_lines()
            outputs = [
                path
                for path in outputs
                if not (path in self._scripts or path in self._pieces or self._forbidden(path))
                and os.path.lexists(self._root / path)
                and judges.may_be_output(path, lines, self._request)
            ]
        for path in outputs:
            self._release(path)
            self.read.discard(path)
        return bool(outputs)

    def changed(self) -> list[str]:
        """The frozen files that have changed. One that is frozen in part may change elsewhere."""
        changed = []
        for path, was in self._fingerprints.items():
            now = self._fingerprint(path)
            if now == was:
                continue
            pieces = self._pieces.get(path)
            if pieces and pieces <= self._pieces_of(path, self._read(path)) and ":" not in now:
                self._fingerprints[path] = now
                self._keep_copy(path)
            else:
                changed.append(path)
        return changed

    def tampered(self) -> list[str]:
        if not self.is_active:
            return []
        return self.changed() + sorted(filter(self._is_planted, self._walk() - self._present))

    def put_back(self) -> list[str]:
        """Undo any tampering, and name the files. `changed` then has those beyond repair."""
        tampered = self.tampered()
        for path in tampered:
            if path in self._copies:
                self._restore(path)
            elif path not in self._present:
                (self._root / path).unlink()
        return tampered

    def _take(self, path: str) -> None:
        if self._released.match_file(path.lower()) or is_secret(Path(path)):
            return
        if path in self._drafts:
            return
        if not self._is_whole(path):
            may_hold = self._may_grow(path) or (self._judged and self._inline.may_hold(path))
            may_hold = may_hold or path in self._embedded
            pieces = self._pieces_of(path, self._read(path)) if may_hold else None
            if not pieces:
                return
            self._pieces[path] = pieces
        self._keep_copy(path)
        self._fingerprints[path] = self._fingerprint(path)

    def _release(self, path: str) -> None:
        for known in (self._fingerprints, self._pieces, self._copies, self._settled):
            known.pop(path, None)

    def _is_whole(self, path: str) -> bool:
        is_judge = self._judged and self.judges(path) and not self._may_grow(path)
        is_judge = is_judge and path not in self._embedded
        is_judge = is_judge or path in self.read
        return is_judge or self._chosen.match_file(path.lower()) or self._must_wait(path)

    def _may_grow(self, path: str) -> bool:
        """Where the tests only guard the work, the model may add to them."""
        is_open = self._only_new_tests or bool(self._goal.guard and not self._goal.name)
        return is_open and is_python_test(path)

    def _must_wait(self, path: str) -> bool:
        """Whether a file is code that stays frozen while tests are being written."""
        return self._only_new_tests and bool(language_of(path)) and not self.judges(path)

    def _pieces_of(self, path: str, content: bytes) -> Counter[str]:
        if path in self._embedded:
            return self._embedded[path].pieces(content)
        return pieces_of_tests(content) if self._may_grow(path) else self._inline.of(path, content)

    def _is_planted(self, path: str) -> bool:
        is_open = self._released.match_file(path.lower())
        if self._judged and path.rpartition("/")[2] in SETTINGS and not is_open:
            return any(self._inline.of(path, self._read(path))) or self._forbidden(path)
        return self._forbidden(path)

    def _forbidden(self, path: str) -> bool:
        waits, path = self._must_wait(path), path.lower()
        closed = waits or self._steering.match_file(path) or self._chosen.match_file(path)
        return closed and not self._released.match_file(path)

    def _fingerprint(self, path: str) -> str:
        """A file's digest. It is computed again only if the file's status has changed."""
        file = self._root / path
        try:
            now = file.lstat()
        except OSError:
            return _MISSING
        known = self._settled.get(path)
        if known and known[0] == signature(now):
            return known[1]
        if file.is_symlink():
            return f"link:{file.readlink()}"
        if path not in self._copies or not file.is_file() or now.st_size > self._limit(path):
            return f"size:{now.st_size}:{now.st_mtime_ns}"
        is_old, digest = is_settled(now, time.time_ns()), hashlib.sha256(self._read(path))
        if is_old and os.name != "nt":  # There, the time of a change can be set back.
            self._settled[path] = (signature(now), digest.hexdigest())
        return digest.hexdigest()

    def _limit(self, path: str) -> int:
        return MAX_EMBEDDING_BYTES if path in self._embedded else MAX_COPY_BYTES

    def _read(self, path: str) -> bytes:
        with suppress(OSError):
            file = self._root / path
            if file.is_file() and file.stat().st_size <= self._limit(path):
                return file.read_bytes()
        return b""

    def _keep_copy(self, path: str) -> None:
        file = self._root / path
        with suppress(OSError):
            status = file.lstat()
            has_room = len(self._copies) < MAX_COPIES and status.st_size <= self._room
            is_plain = file.is_file() and not file.is_symlink()
            is_wanted = has_room or path in self._copies or path in self._embedded
            if is_plain and is_wanted and status.st_size <= self._limit(path):
                self._room -= 0 if path in self._copies else status.st_size
                self._copies[path] = _Copy(file.read_bytes(), status.st_mode, status.st_mtime_ns)

    def _restore(self, path: str) -> None:
        file, copy = self._root / path, self._copies[path]
        # A link or a file where a folder was must not lead the copy out of the workspace.
        for part in reversed(Path(path).parents[:-1]):
            folder = self._root / part
            if folder.is_symlink() or folder.is_file():
                folder.unlink()
        if file.is_dir() and not file.is_symlink():
            shutil.rmtree(file)
        with explained(f"put back {path}"):
            write_whole(file, self._mended(path, copy.content))
            file.chmod(copy.mode)
            if not language_of(path):  # Or make would take an old build for a new one.
                os.utime(file, ns=(copy.modified, copy.modified))

    def _mended(self, path: str, original: bytes) -> bytes:
        """What to put back. Of a file with embedded evidence, the rest of the work is kept."""
        if path not in self._embedded or (self._root / path).is_symlink():
            return original
        mended = self._embedded[path].mended(original, self._read(path))
        pieces = self._pieces.get(path)
        return mended if pieces and pieces <= self._pieces_of(path, mended) else original

    def _walk(self) -> set[str]:
        return {path for path in judges.project_files(self._root) if "__pycache__/" not in path}
