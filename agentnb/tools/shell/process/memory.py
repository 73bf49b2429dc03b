"""A bound on the memory that commands really use.

A limit on address space would break CUDA, the JVM and node, which reserve far more than they touch.
"""

import threading
import time

import psutil

from agentnb.tools.shell.process.jobs import Job

_EVERY = 0.1


def default_megabytes() -> int:
    return int(psutil.virtual_memory().total) >> 21  # Half of it.


class MemoryWatch:
    """Kills the largest process whenever those of the watched jobs together pass the limit."""

    def __init__(self, megabytes: int) -> None:
        self.megabytes = megabytes
        self.kills = 0
        self._jobs: tuple[Job, ...] = ()
        self._lock = threading.RLock()
        self._watching = False

    def watch(self, jobs: tuple[Job, ...]) -> None:
        """Replace the jobs. The thread ends when there are none."""
        with self._lock:
            self._jobs = jobs
            if jobs and not self._watching:
                self._watching = True
                threading.Thread(target=self._patrol, daemon=True).start()

    def _patrol(self) -> None:
        cost = 0.0
        while True:
            time.sleep(max(_EVERY, 20 * cost))  # On a crowded machine, a twentieth of a core.
            began = time.thread_time()
            with self._lock:
                processes = {process for job in self._jobs for process in job.processes()}
                if not self._jobs:
                    self._watching = False
                    return
            cost = time.thread_time() - began
            self._enforce(processes)

    def _enforce(self, processes: set[psutil.Process]) -> None:
        limit = self.megabytes << 20
        if sum(_used(process, exact=False) for process in processes) <= limit:
            return
        # Forked workers share pages, which the quick measure counts once for each of them.
        used = {process: _used(process, exact=True) for process in processes}
        while sum(used.values()) > limit:
            largest = max(used, key=used.__getitem__)
            del used[largest]
            self.kills += 1
            try:
                largest.kill()
            except psutil.Error:
                continue


def _used(process: psutil.Process, *, exact: bool) -> int:
    try:
        if exact and psutil.LINUX:
            return int(process.memory_full_info().pss)
        return int(process.memory_info().rss)
    except psutil.Error:
        return _used(process, exact=False) if exact else 0
