"""A bare repository used as a store of objects.

It has no index, no work tree and no refs, so git takes no lock that a kill could leave behind, and
no filter or attribute ever sees a file.
"""

import io
import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import IO

from agentnb.errors import AgentError
from agentnb.files import draft_beside, explained
from agentnb.text import one_line

_CONFIG = """\
[core]
bare = true
quotePath = false
protectNTFS = false
protectHFS = false
compression = 1
"""


class GitError(AgentError):
    """Git ran, and failed."""


class Git:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def run(self, *arguments: str, feed: bytes | IO[bytes] = b"", limit: int = -1) -> bytes:
        """Git's output. With a `limit`, git is ended once it has written that many bytes."""
        with explained("keep checkpoints"), tempfile.TemporaryFile() as errors:
            self._create()
            with tempfile.TemporaryFile() as fed:
                if isinstance(feed, bytes):
                    fed.write(feed)
                    feed = fed
                feed.seek(0)
                with self._start(arguments, feed, errors) as process:
                    assert process.stdout
                    output = process.stdout.read(limit)
            if process.returncode and len(output) != limit:
                errors.seek(0)
                said = one_line(errors.read(500).decode(errors="replace"), 200)
                raise GitError(f"Can't use the checkpoints in {self.folder}. Git says: {said}")
        return output

    def blobs(self, ids: Collection[str]) -> dict[str, bytes]:
        answers = io.BytesIO(self.run("cat-file", "--batch", feed=_lines(ids)) if ids else b"")
        found = {}
        for blob in ids:
            _, kind, *size = answers.readline().split()
            if kind != b"blob":
                raise GitError(f"A file is missing from the checkpoints in {self.folder}.")
            found[blob] = answers.read(int(size[0]))
            answers.readline()
        return found

    def present(self, commits: Iterable[str]) -> list[str]:
        answers = self.run("cat-file", "--batch-check", feed=_lines(commits)).decode().splitlines()
        return [answer.split()[0] for answer in answers if answer.split()[1] == "commit"]

    def pack(self, commits: Iterable[str], basis: Iterable[str]) -> bytes:
        """What `commits` add to `basis`; a changed file is a delta against its older self."""
        wanted = _lines([*commits, *(f"^{commit}" for commit in basis)])
        # Checkpoints have no parents, and only --shallow makes git look into unrelated commits.
        options = ("--revs", "--thin", "--shallow", "--stdout", "--quiet")
        return self.run("pack-objects", *options, feed=wanted)

    def unpack(self, pack: bytes) -> None:
        self.run("unpack-objects", "-q", feed=pack)

    def keep_only(self, commits: Iterable[str]) -> None:
        """Pack what `commits` need, and only then delete every other object."""
        objects = self.folder / "objects"
        wanted = _lines(self.present(commits))
        name = self.run("pack-objects", "--revs", "-q", str(objects / "pack/pack"), feed=wanted)
        with explained("prune checkpoints"):
            # In name order an index goes before its pack, so git never sees it without one.
            for path in sorted(objects.glob("*/*")):
                if name.decode().strip() not in path.name:
                    path.chmod(0o600)  # Windows won't delete a read-only file.
                    path.unlink()

    def _create(self) -> None:
        """This is all of `git init --bare` that matters, and it appears in one rename."""
        if self.folder.exists():
            return
        draft = draft_beside(self.folder)
        (draft / "objects/pack").mkdir(parents=True)
        (draft / "refs").mkdir()
        (draft / "HEAD").write_bytes(b"ref: refs/heads/unused\n")
        (draft / "config").write_bytes(_CONFIG.encode())
        draft.rename(self.folder)

    def _start(
        self, arguments: Iterable[str], feed: IO[bytes], errors: IO[bytes]
    ) -> "subprocess.Popen[bytes]":
        program = shutil.which("git")
        if not program:
            raise AgentError("Checkpoints need git, which is not on PATH. Install git.")
        environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("GIT_")},
            # With its home here, git finds none of the user's configuration.
            **dict.fromkeys(("GIT_DIR", "HOME", "XDG_CONFIG_HOME"), str(self.folder)),
            **dict.fromkeys(("GIT_CONFIG_NOSYSTEM", "GIT_ATTR_NOSYSTEM"), "1"),
        }
        return subprocess.Popen(
            [program, *arguments],
            stdin=feed,
            stdout=subprocess.PIPE,
            stderr=errors,
            cwd=self.folder,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the loop, which may still want a checkpoint.
        )


def _lines(words: Iterable[str]) -> bytes:
    return "".join(f"{word}\n" for word in words).encode()
