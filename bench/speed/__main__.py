"""What each setting for speed gains on this machine: `python -m bench.speed`.

Each engine loads the model with no setting, with each alone, and with all. It then rewrites a few
files and works through an assignment. The rewrites are also done with each budget for thinking.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import get_args

import agentnb
from agentnb.cancel import Cancelled, CancelToken
from agentnb.errors import AgentError
from agentnb.host.launch import Launched
from agentnb.host.platform import find_gpus
from agentnb.host.probes import Probes, TooSlow
from agentnb.host.speedups import Speedup
from agentnb.models.choose import open_model
from agentnb.models.llama_server import llama_props
from agentnb.models.protocol import Model
from agentnb.settings import Settings, Thinking
from bench.contest.exercism_tasks import exercism_tasks
from bench.contest.function_tasks import function_tasks
from bench.contest.options import positive
from bench.contest.project_tasks import project_tasks
from bench.contest.tasks import Task, draw, named
from bench.speed.assignment import assignment
from bench.speed.table import Row, as_markdown
from bench.speed.workloads import Rewrite, rewrite, work_through

WORKLOADS = ("rewrites", "assignment", "tail", "thinking")


class Bench:
    """Measures until its time is up. `rows` holds all that was measured by then."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.rows: list[Row] = []
        self._options, self._cancel = options, CancelToken(60 * options.minutes)
        bugs = [task for task in project_tasks() if task.name.startswith("bug-")]
        pool = function_tasks(options.humaneval) if options.humaneval else bugs
        self._tasks = draw(pool, {"function": options.tasks, "project": options.tasks})
        self._assignment: Task = assignment()
        if options.exercism:
            (self._assignment,) = named(exercism_tasks(options.exercism), [options.exercise])

    def run(self) -> None:
        """Measure each engine. One that fails gets a row that says so."""
        host = self._options.host
        for target in [host] if host else ["llama-server", "ollama"]:
            try:
                if host:
                    self._on_a_running_server(host)
                else:
                    self._on_this_machine(target)
            except AgentError as error:
                self.rows.append(Row.of_failure(target, error))

    def _on_a_running_server(self, url: str) -> None:
        self._work(Row(url), open_model(Settings(provider=("openai",), openai_base_url=url)), url)
        self._thinking(url)

    def _on_this_machine(self, engine: str) -> None:
        """Boot an engine, and load its model under each choice of settings in turn."""
        booted = agentnb.boot(self._options.model, engine=engine, port=0, save=False)
        try:
            if not (launched := booted.launched):
                raise AgentError("No engine was started. Choose a GPU, or name a model.")
            if engine == "llama-server":
                self._thinking(launched.engine.url)
            for name, speedups in _choices(launched):
                self._cancel.check()
                self._under(launched, f"{booted.model} on {engine}: {name}", speedups)
        finally:
            booted.stop()

    def _under(self, launched: Launched, name: str, speedups: Sequence[Speedup]) -> None:
        row, engine = Row(name), launched.engine
        try:
            loaded, model = engine.load(speedups), engine.client(speedups)
            probes = Probes(model, loaded)  # This also warms the server up.
            self._work(row, model, engine.url)
            if "tail" in self._options.only:
                row.changed_tail = f"{probes.gain_on_a_changed_tail():.1f} times as fast"
        except (AgentError, TooSlow) as error:
            self.rows.append(Row.of_failure(name, error))

    def _work(self, row: Row, model: Model, url: str) -> None:
        if {"rewrites", "assignment", "tail"}.isdisjoint(self._options.only):
            return
        self._add(row)
        if "rewrites" in self._options.only:
            rewrites = [rewrite(model, task, self._cancel, think=False) for task in self._tasks]
            row.add_rewrites(rewrites, counts_guesses=bool(llama_props(url)))
        if "assignment" in self._options.only:
            steps, seconds = self._options.steps, max(self._cancel.seconds_left, 1)
            row.add_assignment(url, lambda: work_through(model, self._assignment, steps, seconds))

    def _thinking(self, url: str) -> None:
        """With --hard, this measures where a run with a goal thinks: after a failed try."""
        if "thinking" not in self._options.only:
            return
        tasks = self._tasks
        if self._options.hard:
            first = self._side_by_side(url, tasks, None)
            tasks = [task for task, one in zip(tasks, first, strict=True) if not one.is_right]
        for budget in get_args(Thinking):
            self._side_by_side(url, tasks, budget)

    def _side_by_side(
        self, url: str, tasks: Sequence[Task], budget: Thinking | None
    ) -> list[Rewrite]:
        """Add a row for the tasks under a budget for thinking, or else for a quick try."""
        settings = Settings(provider=("openai",), openai_base_url=url, thinking=budget or "none")

        def ask(task: Task) -> Rewrite:
            return rewrite(open_model(settings), task, self._cancel, think=bool(budget))

        profile = open_model(settings).profile()
        name = f"thinking {budget}, up to {profile.thinking_tokens} tokens"
        row = self._add(Row(name if budget else "a quick try"))
        with ThreadPoolExecutor(profile.slots) as pool:
            rewrites = list(pool.map(ask, tasks))
        row.add_rewrites(rewrites, counts_guesses=True)
        row.speed = "-"  # Each had only its share of the server.
        return rewrites

    def _add(self, row: Row) -> Row:
        print(f"Measuring {row.name}", flush=True)
        self.rows.append(row)
        return row


def _choices(launched: Launched) -> Iterator[tuple[str, Sequence[Speedup]]]:
    """The most telling come first, in case time runs out."""
    needed = [one for one in launched.kept if one.only_has_to_work]
    optional = [one for one in launched.offered if not one.only_has_to_work]
    yield "as boot() chose", launched.kept
    if optional:
        yield "no setting", needed
    for speedup in optional if len(optional) > 1 else ():
        yield f"only {speedup.name}", [*needed, speedup]


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.speed", description=__doc__)
    add = parser.add_argument
    add("--model", default="auto", help="as boot() takes it (%(default)s)")
    add("--minutes", type=positive, default=17, metavar="N", help="for it all (%(default)s)")
    add("--host", metavar="URL", help="measure this llama-server as it runs, and boot nothing")
    add("--only", nargs="+", choices=WORKLOADS, default=WORKLOADS, help="(all)")
    add("--tasks", type=positive, default=4, metavar="N", help="files to rewrite (%(default)s)")
    add("--steps", type=positive, default=8, metavar="N", help="on the assignment (%(default)s)")
    add("--hard", action="store_true", help="think only where a quick try is wrong")
    add("--humaneval", type=Path, metavar="FILE", help="write these functions, and mend no bugs")
    add("--exercism", type=Path, metavar="DIR", help="take the assignment from exercism/python")
    add("--exercise", default="currency-exchange", metavar="NAME", help="(%(default)s)")
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> None:
    """Print the table, also when the time runs out or the user stops it."""
    options = _parse(arguments)
    try:
        bench = Bench(options)
    except AgentError as error:
        sys.exit(str(error))
    with suppress(Cancelled, KeyboardInterrupt):
        bench.run()
    cards = " + ".join(gpu.name for gpu in find_gpus()) or "no GPU"
    print(f"\nMeasured with {cards}. A dash was not measured.\n\n{as_markdown(bench.rows)}")


if __name__ == "__main__":
    main()
