"""Kaggle's batch kernels, and what each refusal means."""

import re
import tempfile
import time
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple

from agentnb.errors import AgentError
from agentnb.jobs.bundle import LEFT_ARCHIVE, write_kernel
from agentnb.jobs.job import Job
from agentnb.state.sync.stores.kaggle_process import ask_kaggle
from agentnb.text import one_line, some

SPARE_SECONDS = 3600  # For the kernel to start and to end, beyond the job's own time.
SPARE_QUOTA, LEAST_QUOTA = 900, 1500
PROCESSING_WAITS = (1, 2, 4, 8, 15)
_UNKNOWN = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)  # Kaggle hides which of the two it is.
_STATES = {
    "QUEUED": "queued",
    "NEW_SCRIPT": "queued",
    "RUNNING": "running",
    "COMPLETE": "done",
    "CANCEL_REQUESTED": "running",
}
_QUOTA = "this week's GPU quota is spent. It goes when `agentnb jobs` finds more"
_REFUSALS = (
    (
        r"session count|concurrent",
        "Kaggle's two slots are taken. It goes when `agentnb jobs` finds one free",
    ),
    (r"quota", _QUOTA),
    (
        r"phone|verif",
        "verify your phone number at kaggle.com/settings, then run `agentnb jobs`",
    ),
)


class Status(NamedTuple):
    """How a kernel stands."""

    state: str  # "queued", "running", "done" or "died".
    log: str
    failure: str


class Kaggle:
    """The user's account, with its kernels and datasets."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        account = self._ask("account")
        self.user: str = account["user"]
        self.seconds_left: float | None = account["seconds"]

    def upload(self, dataset: str, folder: Path) -> None:
        """Upload a job's dataset, unless it is there from before a crash."""
        if not self._ask("dataset", dataset, may_be_unknown=True):
            self._ask("upload", dataset, str(folder))

    def status(self, job: Job) -> Status | None:
        if not (answer := self._ask("status", job.kernel, may_be_unknown=True)):
            return None
        return Status(_STATES.get(answer["state"], "died"), answer["log"], answer["failure"])

    def push(self, job: Job, *, patiently: bool) -> str:
        """Start the job's kernel. Returns why it has to wait, if it does."""
        left = self.seconds_left
        if left is not None and left < LEAST_QUOTA:
            return _QUOTA
        if not self._is_ready(job.dataset, PROCESSING_WAITS if patiently else ()):
            return "Kaggle is still processing its files. Run `agentnb jobs` in a minute"
        seconds = job.seconds if left is None else min(job.seconds, left - SPARE_QUOTA)
        with tempfile.TemporaryDirectory() as folder:
            write_kernel(Path(folder), job, seconds)
            answer = ask_kaggle(["push", folder, str(int(seconds + SPARE_SECONDS))], self._cache)
        if invalid := answer.get("invalid"):
            raise AgentError(
                f"Kaggle started job {job.name} without {some(invalid)}. Check the name, accept "
                "the competition's rules, and submit again."
            )
        said = one_line(answer.get("refusal") or answer.get("error") or "", 200).rstrip(".")
        known = (words for pattern, words in _REFUSALS if re.search(pattern, said, re.IGNORECASE))
        return said and next(known, f"Kaggle refused it ({said}). `agentnb jobs` tries again")

    def download_output(self, job: Job, folder: Path) -> None:
        self._ask("output", job.kernel, str(folder), LEFT_ARCHIVE)

    def _is_ready(self, dataset: str, waits: tuple[int, ...]) -> bool:
        for wait in (*waits, 0):
            if self._ask("dataset", dataset, may_be_unknown=True).get("state") == "READY":
                return True
            time.sleep(wait)
        return False

    def _ask(self, *words: str, may_be_unknown: bool = False) -> dict[str, Any]:
        answer = ask_kaggle(words, self._cache)
        if answer.get("status") == HTTPStatus.UNAUTHORIZED:
            raise AgentError(
                "Kaggle does not know you. Make a token at kaggle.com/settings, and set it as "
                "KAGGLE_API_TOKEN."
            )
        if may_be_unknown and answer.get("status") in _UNKNOWN:
            return {}
        if "error" in answer:
            raise AgentError(one_line(answer["error"], 200))
        return answer
