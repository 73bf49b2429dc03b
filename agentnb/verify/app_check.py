"""What was built is run: an app's pages must open, and a program must answer `--help`."""

import shlex
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType

from agentnb import events as e
from agentnb.apps import visitor
from agentnb.apps.find import App, find_programs, find_web_app
from agentnb.code.languages import is_test_file
from agentnb.text import clip
from agentnb.tools.environment import python_program
from agentnb.verify.goal import EvalContext, Goal, read_output
from agentnb.verify.judges import project_files
from agentnb.verify.scratch import scratch_copy

SECONDS = {"program": 10}
USUAL_SECONDS = 40
MAX_PROGRAMS = MAX_SHOWN = 3
_SOURCES = (".py", ".html", ".css", ".js", ".sql", ".j2", ".jinja")


class Fault(e.Record):
    """One line of the visitor's report."""

    where: str
    what: str
    missing: str = ""  # The file that would mend it.

    @property
    def error(self) -> str:
        return self.what.rpartition("\n")[2]


@dataclass(frozen=True)
class AppCheck(Goal):
    """The goal that the app has no new fault. It runs in a copy, so its data stays as it is."""

    context: EvalContext

    @cached_property
    def apps(self) -> list[App]:
        """The apps that the agent's changes may have broken."""
        root = self.context.root
        changed = [path for path in self.context.ownership.own_files() if _is_source(path)]
        if not (changed and self.context.may_run_unasked):
            return []
        web_app = find_web_app(root, project_files(root))
        if web_app and web_app.kind == "static" and all(p.endswith(".py") for p in changed):
            web_app = None
        others = [path for path in changed if not (web_app and path == web_app.path)]
        return [*filter(None, [web_app]), *find_programs(root, others)[:MAX_PROGRAMS]]

    @property
    def can_be_served(self) -> bool:
        return any(app.kind != "program" for app in self.apps)

    def evaluate(self) -> e.Evaluation:
        faults = {fault.error: fault for app in self.apps for fault in self._new_faults(app)}
        shown = list(faults.values())[:MAX_SHOWN]
        text = "\n\n".join(f"{fault.where}:\n{fault.what}" for fault in shown)
        missing = tuple(fault.missing for fault in faults.values() if fault.missing)
        return e.Evaluation(
            passed=not faults, output=text, failure=clip(text, 2000), missing_files=missing
        )

    def _new_faults(self, app: App) -> list[Fault]:
        if not (faults := self._visit(app, {})):
            return []
        before = {
            path: change.old
            for path, change in self.context.ownership.own_texts(_is_source).items()
        }
        known = self._visit(app, before) if before.get(app.path) != "" else []
        old = {(fault.where, fault.error) for fault in known}
        return [fault for fault in faults if (fault.where, fault.error) not in old]

    def _visit(self, app: App, instead: Mapping[str, str]) -> list[Fault]:
        faults, seconds = [], SECONDS.get(app.kind, USUAL_SECONDS)
        for line in run_in_copy(self.context, visitor, [app.kind, app.path], instead, seconds):
            with suppress(ValueError):
                faults.append(Fault.model_validate_json(line))
        return faults


def run_in_copy(
    context: EvalContext,
    script: ModuleType,
    arguments: Sequence[str],
    instead: Mapping[str, str],
    seconds: float,
) -> list[str]:
    """Run a script of `agentnb.apps` in a copy of the project. Returns the lines of its report."""
    with scratch_copy(context, instead) as copy, context.folder() as folder:
        if copy is None:
            return []
        # The project's Python has no agentnb, so the script gets the one module that it imports.
        package = folder / "agentnb" / "apps"
        package.mkdir(parents=True)
        (package.parent / "__init__.py").touch()
        shutil.copy(visitor.__file__, package)
        file, report = shutil.copy(str(script.__file__), folder), folder / "report"
        words = [python_program(), "-B", str(file), *arguments, str(report)]
        context.shell.run(
            f"cd {shlex.quote(str(copy))} && {shlex.join(words)} < /dev/null",
            context.cancel,
            timeout=seconds,
            offline=True,
            read_only=True,
        )
        return read_output(report, 1_000_000).splitlines()


def _is_source(path: str) -> bool:
    return path.endswith(_SOURCES) and not is_test_file(path)
