"""Runs inside the user's Python, as `sitecustomize`, to choose tests or trace them.

It is loaded only in side runs, whose verdict is never a pass. It needs nothing but the standard
library and, to trace, coverage.py, which agentnb lends where the user has none.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import atexit
import json
import os
import re
import sys
import time
from pathlib import Path
from typing import Any

ORDERS = "orders.json"


def base_name(test: str) -> str:
    """A test's bare name: `test_a` for `t.py::T::test_a[1]` or `test_a (t.T.test_a)`."""
    return re.split(r"::|\.", re.split(r"\[| \(", test)[0])[-1]


class Probe:
    """Chooses and traces the tests of one process."""

    def __init__(self, folder: Path) -> None:
        orders = json.loads((folder / ORDERS).read_bytes())
        self._folder, self._root = folder, orders["root"]
        self.failing = set(orders["failing"])
        self.seconds = orders["seconds"]  # For tracing. With none, only the failing tests run.
        self._verdicts: list[list[Any]] = []
        self._coverage: Any = None
        self._spent = {True: 0.0, False: 0.0}  # On tests that failed before, and on the others.
        self._began = 0.0
        if self.seconds and not self.failing:  # There is no runner, so the program is the test.
            self.begin("")

    def wants(self, name: str) -> bool:
        """Whether to trace a test. The failing ones may take half of the time."""
        if not self.seconds:
            return name in self.failing
        spent = 2 * self._spent[True] if name in self.failing else sum(self._spent.values())
        return bool(spent < self.seconds)

    def begin(self, name: str) -> None:
        if not self.seconds:
            return
        if self._coverage is None:
            self._start_tracing()
        self._began = time.perf_counter()
        self._coverage.switch_context(str(len(self._verdicts)))
        self._verdicts.append([name, False])

    def end(self, passed: bool) -> None:
        if self.seconds:
            self._verdicts[-1][1] = passed
            self.pause()
            self._spent[self._verdicts[-1][0] in self.failing] += time.perf_counter() - self._began

    def pause(self) -> None:
        """Count what runs from now on for no test."""
        if self.seconds:
            self._coverage.switch_context("")

    def _start_tracing(self) -> None:
        sys.path.append(str(self._folder / "lent"))
        os.environ["COVERAGE_CORE"] = "ctrace"  # The newest core can't tell tests apart.
        import coverage

        own, installed = [f"{self._root}/*"], ["*/site-packages/*"]
        self._coverage = coverage.Coverage(None, config_file=False, include=own, omit=installed)
        self._coverage.set_option("run:disable_warnings", ["no-ctracer", "no-data-collected"])
        self._coverage.start()
        atexit.register(self._save)

    def _save(self) -> None:
        self._coverage.stop()
        data = self._coverage.get_data()
        lines = {path: data.contexts_by_lineno(path) for path in data.measured_files()}
        found = json.dumps({"verdicts": self._verdicts, "lines": lines})
        (self._folder / f"{os.getpid()}.trace").write_text(found, encoding="utf-8")


class _PytestPlugin:
    """Connects the probe to pytest."""

    def __init__(self, probe: Probe) -> None:
        self._probe, self._passed = probe, True

    def pytest_collection_finish(self, session: Any) -> None:
        """Put the failing tests first, then their neighbours, since time may run out."""
        failing = [item for item in session.items if base_name(item.name) in self._probe.failing]
        first, near = set(failing), {item.location[0] for item in failing}
        others = [item for item in session.items if self._probe.seconds and item not in first]
        session.items[:] = failing + sorted(others, key=lambda item: item.location[0] not in near)

    def pytest_runtest_protocol(self, item: Any) -> bool | None:
        """Skip a test by answering for it."""
        name = base_name(item.name)
        if not self._probe.wants(name):
            item.session._setupstate.teardown_exact(None)
            return True
        self._passed = True
        self._probe.begin(name)
        return None

    def pytest_runtest_makereport(self, call: Any) -> None:
        """Code that only describes a failure runs in every failing test, and caused none."""
        if call.excinfo:
            self._probe.pause()

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._passed &= not report.failed

    def pytest_runtest_logfinish(self) -> None:
        self._probe.end(self._passed)


def pytest_configure(config: Any) -> None:
    if _probe.seconds:
        config.option.maxfail = 0
    config.option.numprocesses, config.option.dist, config.option.tx = 0, "no", []
    config.pluginmanager.register(_PytestPlugin(_probe))


def _watch_unittest() -> None:
    import unittest

    run = unittest.TestCase.run

    def watched(test: unittest.TestCase, result: Any = None) -> Any:
        if not isinstance(result, unittest.TestResult):  # pytest is running it.
            return run(test, result)
        name = base_name(test.id())
        if _probe.wants(name):
            faults = len(result.failures) + len(result.errors)
            _probe.begin(name)
            run(test, result)
            _probe.end(faults == len(result.failures) + len(result.errors))
        return result

    unittest.TestCase.run = watched  # type: ignore[method-assign, assignment]


if __name__ == "sitecustomize":
    _probe = Probe(Path(__file__).parent)
    if _probe.failing:
        os.environ["PYTEST_PLUGINS"] = f"{os.environ.get('PYTEST_PLUGINS', '')},{__name__}".strip(
            ","
        )
        _watch_unittest()
