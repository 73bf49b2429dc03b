"""Kaggle's client, in a process of its own, since it prints and has no timeout."""

import json
import os
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentnb.errors import AgentError

CALL_SECONDS = 600
# By path and from its own folder: `-m`, or the empty entry in Kaggle's PYTHONPATH, would let a
# file in the workspace stand in for a library.
_SCRIPT = Path(__file__).with_name("kaggle_call.py")


class KaggleProcess:
    """A running `kaggle_call.py`, which takes one call at a time."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._process = subprocess.Popen(
            [sys.executable, str(_SCRIPT)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=_SCRIPT.parent,
            env=environment,
            start_new_session=True,
        )
        self.close = weakref.finalize(self, _end, self._process)

    def suits(self, environment: Mapping[str, str]) -> bool:
        return self._environment == environment and self._process.poll() is None

    def ask(self, words: Sequence[str]) -> dict[str, Any]:
        process = self._process
        assert process.stdin and process.stdout
        timer = threading.Timer(CALL_SECONDS, process.kill)
        timer.daemon = True
        timer.start()
        try:
            process.stdin.write(f"{json.dumps(words)}\n".encode())
            process.stdin.flush()
            return dict(json.loads(process.stdout.readline()))
        except (OSError, ValueError):
            raise AgentError("Kaggle did not answer. Check the connection.") from None
        finally:
            timer.cancel()


_idle: list[KaggleProcess] = []  # The client takes a second to start, so one is kept.


def ask_kaggle(words: Sequence[str], downloads: Path) -> dict[str, Any]:
    """Make one of the calls of `kaggle_call.py`. Several threads may do so at once."""
    environment = {
        **os.environ,
        "KAGGLEHUB_CACHE": str(downloads),
        # Otherwise a notebook mounts the dataset, which a batch run is not allowed to do.
        "DISABLE_KAGGLE_CACHE": "1",
        "DISABLE_COLAB_CACHE": "1",
    }
    kept = None
    with suppress(IndexError):
        kept = _idle.pop()
    process = kept if kept and kept.suits(environment) else KaggleProcess(environment)
    try:
        answer = process.ask(words)
    except BaseException:  # Also a Stop: the call must not go on, nor answer the next one.
        process.close()
        raise
    # After any other error, the user may install the client or store a new token.
    if "error" not in answer or answer.get("status") in (403, 404):
        _idle[:] = [process]
    return answer


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(OSError), process:  # This closes its pipes, and waits.
        pass
