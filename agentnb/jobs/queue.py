"""Submitting jobs, seeing how they stand, and fetching them. Kaggle does the scheduling."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from agentnb import events as e
from agentnb.errors import AgentError
from agentnb.files import explained, kaggle_input
from agentnb.jobs import bundle
from agentnb.jobs.fetch import Output
from agentnb.jobs.job import Job, JobList
from agentnb.jobs.kaggle import Kaggle
from agentnb.jobs.spec import MAX_COPIES, JobSpec, job_spec, names_of
from agentnb.secrets import Secrets
from agentnb.settings import Settings
from agentnb.state.project import Project
from agentnb.text import one_line, some

POLICY = "Kaggle's rules allow only machine learning and data science: kaggle.com/aup."
MODE = "A job can't ask you, so it runs in auto mode: every command runs, with the internet."
LOG_LINES = 5


@dataclass(frozen=True)
class Standing:
    """How one job stands."""

    name: str
    title: str
    state: str  # "waiting", "queued", "running", "done", "died" or "fetched".
    detail: str = ""
    best: float | None = None
    log: tuple[str, ...] = ()


@dataclass(frozen=True)
class Listing:
    """How all jobs stand, and the quota that is left."""

    jobs: list[Standing]
    hours_left: float | None  # Of this week's GPU quota.

    @property
    def is_active(self) -> bool:
        return any(job.state in ("waiting", "queued", "running") for job in self.jobs)


class Fetched(NamedTuple):
    """A job that has come home as a run."""

    run: str
    notices: list[e.Notice]
    can_be_evaluated: bool


class Queue:
    """A project's jobs."""

    def __init__(self, project: Project, settings: Settings) -> None:
        self._project, self._settings, self._jobs = project, settings, JobList(project.jobs)

    @cached_property
    def _kaggle(self) -> Kaggle:
        return Kaggle(self._project.folder / "kaggle")

    def submit(
        self,
        prompt: str,
        *,
        watch: e.Watch,
        datasets: str | Sequence[str] | None = None,
        competition: str | None = None,
        copies: int = 1,
        model: str | None = None,
        again: str | None = None,
        dry_run: str | os.PathLike[str] | None = None,
        confirm: Callable[[], bool] = lambda: True,
        **options: Any,
    ) -> list[str]:
        if again:
            return [self._send(self._next_attempt(self._named(again)), watch)]
        attached = {
            "datasets": names_of(datasets, r"[\w.-]+/[\w.-]+", "OWNER/NAME"),
            "competitions": names_of(competition, r"[\w.-]+", "in its address, like titanic"),
        }
        spec = job_spec(
            prompt, options, self._settings.workspace, model, competes=bool(competition)
        )
        if not (isinstance(copies, int) and 1 <= copies <= (MAX_COPIES if spec.sign else 1)):
            raise AgentError(f"--copies is for a score goal, and takes 1 to {MAX_COPIES}.")
        secrets, written = Secrets.gather(self._settings), spec.model_dump_json(indent=2)
        if bundle.holds_secret(written, secrets):
            raise AgentError(
                "The request or an option holds a key, which is never sent. Take it out."
            )
        commit = self._project.snapshot()
        contents = bundle.contents_of(self._project.checkpoints, commit, secrets)
        owner = os.environ.get("KAGGLE_USERNAME", "your-name") if dry_run else self._kaggle.user
        jobs = self._new_jobs(f"{commit}{written}{attached}", spec, owner, copies, attached)
        is_first = not self._jobs.all()
        for text in (contents.in_words(), MODE, *([POLICY] if is_first else [])):
            watch(e.Notice(text=text))
        if is_first and not (dry_run or confirm()):
            return []
        with tempfile.TemporaryDirectory() as scratch, explained("write the job"):
            folder = Path(dry_run or scratch).expanduser()
            bundle.write_dataset(
                folder / "dataset", written.encode(), bundle.WORKSPACE, contents.files
            )
            if dry_run:
                for job in jobs:
                    name = f"kernel-{job.seed}" if job.seed > 1 else "kernel"
                    bundle.write_kernel(folder / name, job, job.seconds)
                watch(e.Notice(text=f"Nothing was sent. It is all in {folder}."))
                return []
            self._kaggle.upload(jobs[0].dataset, folder / "dataset")
        recorded = [self._jobs.all().get(job.name) or self._jobs.put(job) for job in jobs]
        return [self._send(job, watch) for job in recorded]

    def listing(self) -> Listing:
        jobs = [job for job in self._jobs.all().values() if job.stage != "forgotten"]
        if not jobs:
            return Listing([], None)
        standings, left = [self._standing(job) for job in jobs], self._kaggle.seconds_left
        self._project.flush()
        return Listing(standings, None if left is None else max(left, 0) / 3600)

    def forget(self, name: str) -> None:
        self._jobs.put(self._named(name), stage="forgotten")
        self._project.flush()

    def fetch(self, name: str, place: Mapping[str, str]) -> Fetched:
        """Bring a job home. For a group of copies, that is the best of those that have ended.

        `place` has the conversation and the notebook that its run is to belong to.
        """
        job = self._named(name)
        if job.stage == "fetched":
            raise AgentError(f"Job {job.name} is fetched already. See `agentnb runs`.")
        copies = [one for one in self._jobs.all().values() if one.group == job.name] or [job]
        standings = {one: self._standing(one) for one in copies}
        ended = [one for one in copies if standings[one].state in ("done", "died")]
        if not ended:
            raise AgentError(f"Job {job.name} is still {standings[job].state}. See `agentnb jobs`.")
        with tempfile.TemporaryDirectory() as folder:
            outputs = {one: self._output(one, Path(folder, one.name)) for one in ended}
            if not (usable := [one for one in ended if outputs[one].events]):
                raise AgentError(f"Job {job.name} left no result. {_again(job)}")
            best = max(usable, key=lambda one: _merit(outputs[one].finished, one.sign))
            run, notices = outputs[best].bring_into(self._project, place)
            if left := outputs[best].left_behind:
                text = (
                    f"Too large or too many to fetch: {some(left)}. They are in "
                    f"{bundle.LEFT_ARCHIVE}, at https://www.kaggle.com/code/{best.kernel}/output"
                )
                notices.append(e.Notice(text=text, level="warning"))
        for one in ended:
            self._jobs.put(one, stage="fetched")
        self._project.flush()
        said = f"Fetched job {best.name}"
        said += f", the best of {len(ended)} that have ended." if len(copies) > 1 else "."
        is_here = not (best.datasets or best.competitions) or kaggle_input().is_dir()
        if not is_here:
            said += " Its data is on Kaggle, so its goal is not evaluated here."
        return Fetched(run, [e.Notice(text=said), *notices], is_here)

    def _new_jobs(
        self, gist: str, spec: JobSpec, owner: str, copies: int, attached: Any
    ) -> list[Job]:
        """Make a job for each copy.

        The same submission gets the same name until that job is over, so none is made twice.
        """
        known = self._jobs.all()
        names = (hashlib.sha256(f"{gist}{n}".encode()).hexdigest()[:8] for n in count())
        group = next(
            one for one in names if one not in known or known[one].stage in ("uploaded", "pushed")
        )
        return [
            Job(
                name=f"{group}-{seed}" if seed > 1 else group,
                group=group,
                owner=owner,
                title=one_line(spec.prompt or f"Compete in {attached['competitions'][0]}", 60),
                dataset=f"{owner}/agentnb-{group}-files",
                seconds=spec.limits.seconds,
                seed=seed,
                sign=spec.sign,
                **attached,
            )
            for seed in range(1, copies + 1)
        ]

    def _next_attempt(self, job: Job) -> Job:
        """Prepare to go on from a job's output or, with none, from where it last began."""
        if job.stage == "uploaded":
            return job
        status = self._kaggle.status(job)
        if status and status.state not in ("done", "died"):
            raise AgentError(f"Job {job.name} is still {status.state}. Wait for its end.")
        attempt, dataset = job.attempt + 1, job.dataset
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            output = self._output(job, folder) if status else None
            if output and output.events:
                dataset = f"{job.owner}/agentnb-{job.name}-files-{attempt}"
                files = {
                    path.name: (path.read_bytes(), 0o644) for path in output.store.glob("*.agentnb")
                }
                spec = (output.store / bundle.SPEC).read_bytes()
                bundle.write_dataset(folder / "dataset", spec, bundle.STATE, files)
                self._kaggle.upload(dataset, folder / "dataset")
        return self._jobs.put(job, attempt=attempt, dataset=dataset, stage="uploaded")

    def _send(self, job: Job, watch: e.Watch) -> str:
        standing = self._standing(job, patiently=True)
        self._project.flush()
        if standing.state == "waiting":
            watch(e.Notice(text=f"Job {job.name} waits: {standing.detail}.", level="warning"))
        else:
            watch(
                e.Notice(text=f"Job {job.name} is {standing.state}. Follow it with `agentnb jobs`.")
            )
        return job.name

    def _standing(self, job: Job, *, patiently: bool = False) -> Standing:
        """Ask how a job stands.

        One that waits is pushed, unless Kaggle has it from before a crash.
        """
        if job.stage == "fetched":
            return Standing(job.name, job.title, "fetched")
        status = self._kaggle.status(job)
        if job.stage == "uploaded":
            reason = self._kaggle.push(job, patiently=patiently) if not status else None
            if reason:
                return Standing(job.name, job.title, "waiting", reason)
            self._jobs.put(job, stage="pushed")
            if not status:
                return Standing(job.name, job.title, "queued")
        if not status:
            return Standing(job.name, job.title, "died", f"Kaggle no longer has it. {_again(job)}")
        best = re.findall(r"(?m)^candidate \d+: (-?\d[\d.e+-]*) \(best\)", status.log)
        detail = "".join(re.findall(r"(?m)^ended (.*)", status.log)[-1:])
        if status.state == "died":
            detail = (
                f"its kernel died ({one_line(status.failure) or 'no reason given'}). {_again(job)}"
            )
        log = tuple(status.log.splitlines()[-LOG_LINES:])
        return Standing(
            job.name, job.title, status.state, detail, float(best[-1]) if best else None, log
        )

    def _output(self, job: Job, folder: Path) -> Output:
        store = folder / "store"
        store.mkdir(parents=True)
        self._kaggle.download_output(job, store)
        return Output(store, folder)

    def _named(self, name: str) -> Job:
        jobs, typed = self._jobs.all(), name.strip().lower()
        groups = {job.group for job in jobs.values() if job.group.startswith(typed)}
        if typed not in jobs and len(groups) != 1:
            raise AgentError(f"There is no job {one_line(name, 40)!r} here. See `agentnb jobs`.")
        return jobs.get(typed) or jobs[groups.pop()]


def _again(job: Job) -> str:
    return f"To go on: agentnb submit --again {job.name}"


def _merit(finished: e.Finished, sign: int) -> tuple[bool, float]:
    return finished.score is not None, sign * (finished.score or 0)
