"""The files that define "done", and that the model therefore may not change."""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from pathspec import GitIgnoreSpec

from agentnb.errors import AgentError
from agentnb.events import Goal
from agentnb.files import explained, is_settled, signature, write_whole
from agentnb.secrets import is_secret
from agentnb.walk import IgnoreRules, walk

MAX_KEPT_BYTES = 8_000_000  # A larger file is watched, but no copy of it is held.

_TESTS = (
    *("test_*.py", "*_test.py", "test.py", "tests.py", "*_tests.py", "*_test.go"),
    *("*.test.*", "*.spec.*", "*Test.java", "*Tests.java", "test_*.sh", "test_*.c*"),
    *("tests/", "test/", "__tests__/", "__snapshots__/", "spec/", "noxfile.py"),
)
# These decide what a test runner does, so they may not be created either.
_STEERING = (
    *("conftest.py", "sitecustomize*", "usercustomize*", "/*.pth", "*.dist-info/entry_points.txt"),
    *("pytest.py", "pytest.pyc", "/pytest/", "/_pytest/", "/pluggy/", "/pluggy.py"),
    *("unittest.py", "unittest.pyc", "/unittest/", "/doctest.py"),
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("jest.config.*", "vitest.config.*", ".mocharc*"),
)
# Of these only the part that configures the tests is frozen.
_SHARED = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json")
_TEST_SETTINGS = re.compile(
    rb"^[ \t]*\[[^\]\n]*pytest[^\]\n]*\].*(?:\n(?![ \t]*\[).*)*|^.*(?:addopts|ini_options).*"
    rb'|"(?:pre|post)?test[^"\n]*"\s*:\s*"[^\n]*?(?<!\\)"',
    re.MULTILINE,
)
_JUDGING_NAME = re.compile(
    r"(?<![a-z])(check|test|verif|validate|grade|judge|expect|golden|accept)", re.IGNORECASE
)
_NOT_THE_PROJECT = {".git", "node_modules", ".tox", ".nox", ".ipynb_checkpoints", ".pytest_cache"}


class FrozenFiles:
    def __init__(self, root: Path, goal: Goal, prompt: str) -> None:
        self._root, self.request = root, prompt
        self._judged = bool(goal.check or goal.guard)
        scripts = list(_check_scripts(root, goal, prompt))
        self._tests = _globs((*_TESTS, *_STEERING))
        self._steering = _globs(_STEERING if self._judged else ())
        self._chosen = _globs(goal.freeze)
        self._released = _globs(goal.unfreeze)
        self._scripts = set(scripts)
        self.is_active = self._judged or bool(goal.freeze)
        self.fingerprints: dict[str, str] = {}
        self._copies: dict[str, tuple[bytes, int]] = {}
        self._present: set[str] = set()
        self._settled: dict[str, tuple[tuple[int, ...], str]] = {}

    def __contains__(self, path: str) -> bool:
        """Whether the file tools refuse this path."""
        existing = path in self.fingerprints and not self._is_shared(path)
        return existing or self._forbidden(path)

    def judges(self, path: str, *, new: bool = False) -> bool:
        """Whether the file has a say in the tests' verdict. A `new` test only adds to it."""
        if new:
            return _globs(_STEERING).match_file(path.lower())
        return path in self._scripts or self._tests.match_file(path.lower())

    @property
    def mention_skips(self) -> bool:
        return any(re.search(rb"skip|xfail", copy) for copy, _ in self._copies.values())

    def freeze(self) -> None:
        """Take the files as they are now."""
        self._present = self._walk() if self.is_active else set()
        self.fingerprints = {
            path: self._fingerprint(path) for path in sorted(self._present) if self._covers(path)
        }
        for path in self.fingerprints:
            self._keep_copy(path)

    def recall(self, fingerprints: Mapping[str, str], read: Callable[[str], bytes | None]) -> None:
        """Take the files as a run that was killed had them."""
        self.freeze()
        self._present = {path for path in self._present if not self._forbidden(path)}
        self._present |= fingerprints.keys()
        for path, fingerprint in fingerprints.items():
            if self.fingerprints.get(path) != fingerprint:
                _, mode = self._copies.pop(path, (b"", 0o644))
                if (content := read(path)) is not None:
                    self._copies[path] = (content, mode)
        self.fingerprints = dict(fingerprints)

    def accept(self, paths: Iterable[str]) -> list[str]:
        """Take those of `paths` that are frozen as they are now, and name those that differ."""
        accepted = []
        for path in sorted(filter(self._covers, paths)) if self.is_active else ():
            was, now = self.fingerprints.pop(path, "missing"), self._fingerprint(path)
            self._copies.pop(path, None)
            if now != "missing":
                self._present.add(path)
                self.fingerprints[path] = now
                self._keep_copy(path)
            accepted += [path] * (now != was)
        return accepted

    def release_changed(self) -> bool:
        """What the untouched check itself rewrites is its output, and no part of the goal."""
        outputs = self.changed()
        for path in outputs:
            del self.fingerprints[path]
        return bool(outputs)

    def changed(self) -> list[str]:
        return [path for path, was in self.fingerprints.items() if self._fingerprint(path) != was]

    def put_back(self) -> list[str]:
        """Undo any tampering, and name the files. `changed` then has those beyond repair."""
        if not self.is_active:
            return []
        changed = self.changed()
        for path in self.fingerprints:
            if path in changed and path in self._copies:
                self._restore(path)
            elif path not in changed and self._is_shared(path):
                self._keep_copy(path)
        planted = sorted(filter(self._is_planted, self._walk() - self._present))
        for path in planted:
            (self._root / path).unlink()
        return changed + planted

    def _is_planted(self, path: str) -> bool:
        if self._is_shared(path):
            return self._fingerprint(path) != _digest(b"")
        return self._forbidden(path)

    def _covers(self, path: str) -> bool:
        judges = self._judged and (self.judges(path) or self._is_shared(path))
        chosen = judges or self._chosen.match_file(path.lower())
        return chosen and not self._released.match_file(path.lower()) and not is_secret(Path(path))

    def _forbidden(self, path: str) -> bool:
        path = path.lower()
        closed = self._steering.match_file(path) or self._chosen.match_file(path)
        return closed and not self._released.match_file(path)

    def _is_shared(self, path: str) -> bool:
        if not self._judged or path.rpartition("/")[2] not in _SHARED:
            return False
        return not any(spec.match_file(path.lower()) for spec in (self._chosen, self._released))

    def _fingerprint(self, path: str) -> str:
        """A file is read again only if its status has changed, which no edit can avoid."""
        try:
            now = os.lstat(f"{self._root}/{path}")
        except OSError:
            return "missing"
        if (known := self._settled.get(path)) and known[0] == signature(now):
            return known[1]
        is_old, fingerprint = is_settled(now, time.time_ns()), self._read_fingerprint(path)
        if is_old and os.name != "nt":  # There, the time of a change can be set back.
            self._settled[path] = (signature(now), fingerprint)
        return fingerprint

    def _read_fingerprint(self, path: str) -> str:
        file = self._root / path
        try:
            if file.is_symlink():
                return f"link:{file.readlink()}"
            stat = file.stat()
            if not file.is_file() or stat.st_size > MAX_KEPT_BYTES:
                return f"size:{stat.st_size}:{stat.st_mtime_ns}"
            content = file.read_bytes()
        except OSError:
            return "missing"
        if self._is_shared(path):
            content = b" ".join(b" ".join(_TEST_SETTINGS.findall(content)).split())
        return _digest(content)

    def _keep_copy(self, path: str) -> None:
        if ":" not in self.fingerprints[path] and self.fingerprints[path] != "missing":
            file = self._root / path
            self._copies[path] = (file.read_bytes(), file.stat().st_mode)

    def _restore(self, path: str) -> None:
        file = self._root / path
        # A link or a file where a folder was must not lead the copy out of the workspace.
        for part in reversed(Path(path).parents[:-1]):
            if (folder := self._root / part).is_symlink() or folder.is_file():
                folder.unlink()
        if file.is_dir() and not file.is_symlink():
            shutil.rmtree(file)
        content, mode = self._copies[path]
        with explained(f"put back {path}"):
            write_whole(file, content)
            file.chmod(mode)

    def _walk(self) -> set[str]:
        return {path for path in project_files(self._root) if "__pycache__/" not in path}


def project_files(root: Path) -> Iterator[str]:
    """Every file but those of environments. Ignore rules don't count: a model can write them."""
    for folder in walk(root, IgnoreRules()):
        has_programs = folder.has("bin/") or folder.has("Scripts/")
        if folder.is_environment and has_programs and not folder.has("conftest.py"):
            folder.entries.clear()
        for name in _NOT_THE_PROJECT:
            folder.entries.pop(f"{folder.path}{name}/", None)
        yield from (path for path in folder.entries if not path.endswith("/"))


def _check_scripts(root: Path, goal: Goal, prompt: str) -> Iterator[str]:
    """Files in the commands that do the judging, as opposed to the program under test."""
    commands = f"{'' if goal.check_is_function else goal.check or ''} {goal.guard or ''}"
    words = [q1 or q2 or bare for q1, q2, bare in _WORD.findall(commands)]
    if "make" in words:
        yield from (name for name in ("Makefile", "makefile") if name.lower() not in prompt.lower())
    for word in words:
        path = Path(os.path.normpath(root / word))
        if len(word) < 250 and path.is_relative_to(root) and path.is_file():
            is_driver = path.suffix in (".sh", ".bat", ".ps1", "") and path.name not in prompt
            is_script = path.suffix or os.access(path, os.X_OK)
            is_compared = re.search(rf"\b(diff|cmp)\b[^|;&]*{re.escape(word)}", commands)
            is_written = re.search(rf"(>|\btee|-o) *[\"']?{re.escape(word)}", commands)
            judges = _JUDGING_NAME.search(path.stem) or (is_driver and is_script) or is_compared
            if judges and path.suffix != ".ipynb" and not is_written:
                yield path.relative_to(root).as_posix()


_WORD = re.compile(r""""([^"]+)"|'([^']+)'|([^\s;&|<>()"']+)""")


def _globs(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    """Letter case never matters: on many laptops it does not to the file system either."""
    try:
        return GitIgnoreSpec.from_lines(
            re.sub(r"^\./", "/", pattern.replace("\\", "/").lower()) for pattern in patterns
        )
    except (ValueError, re.error):
        raise AgentError(f"Can't read the globs {patterns}. Write them like tests/*.py.") from None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
