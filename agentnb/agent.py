"""Agent: all that a program can ask of agentnb.

It knows no view. `agentnb.Agent` is the subclass in `ui/agent.py`, which adds the drawing.
"""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from agentnb import events as e
from agentnb.errors import AgentError
from agentnb.goals.competition import ATTACHED
from agentnb.goals.kinds import without_goal
from agentnb.models.protocol import Model
from agentnb.projects.requirements import edited
from agentnb.prompts.injection import Injection
from agentnb.prompts.injection import inject as as_injection
from agentnb.run.conversation import Conversation
from agentnb.run.launcher import Launcher
from agentnb.run.notebooks import merge_notebooks, notebook_of
from agentnb.run.result import Result, result_of
from agentnb.run.runner import Runner
from agentnb.run.setup import Setup
from agentnb.run.state import RunState
from agentnb.secrets import Secrets
from agentnb.settings import Settings, split_origin, trust
from agentnb.state.checkpoints.undo import files_of
from agentnb.state.journal.runs import RunSummary
from agentnb.state.memory.memory import Memory
from agentnb.state.project import Project
from agentnb.text import one_line
from agentnb.tools.function import register_tool
from agentnb.tools.tool import Risk, Tool

if TYPE_CHECKING:
    from agentnb.apps.preview import Preview
    from agentnb.jobs.queue import Listing, Queue

__all__ = ["Agent", "Result"]


class Agent:
    """A coding agent at work in one folder. Its runs form one conversation.

    A run draws its steps in a notebook or on a terminal, unless it is given a `watch` function.
    An option that is left out comes from the environment, `.env`, or the last `boot` or `connect`.

    Args:
        workspace: The project's folder, by default the current one, or a git URL to clone here.
        store: Where runs outlive this machine: a folder, "drive" or "kaggle:OWNER/NAME".
        include: Globs of files to checkpoint and store, though they are ignored or over 10 MB.
        state: Where runs are kept on this machine.
        provider: "ollama", "openai", a service such as "groq", or several to fall back through.
        model: A model's name, or a model such as `ScriptedModel`.
        host: The address of the model's server.
        mode: "read-only", "ask" before risky calls, or "auto", which never asks.
        sandbox: "auto", "none", "bubblewrap", "landlock", "docker" or "podman".
        web: Let the model search and read the web.
        kernel: Let the model see the notebook's variables and, with approval, run Python there.
        tools: Functions that the model may call.
        inject: Functions whose text is given to the model with each request.
        mcp: A file of `mcpServers`, whose tools the model may ask to call.
    """

    def __init__(
        self,
        workspace: str | os.PathLike[str] | None = None,
        *,
        store: str | os.PathLike[str] | None = None,
        include: str | Sequence[str] | None = None,
        state: str | os.PathLike[str] | None = None,
        provider: str | Sequence[str] | None = None,
        model: str | Model | None = None,
        host: str | None = None,
        mode: str | None = None,
        sandbox: str | None = None,
        web: bool | None = None,
        kernel: bool = False,
        tools: Iterable[Callable[..., Any] | Tool] = (),
        inject: Iterable[Callable[..., Any]] = (),
        mcp: str | os.PathLike[str] | None = None,
    ) -> None:
        if kernel and not self._notebook():
            raise AgentError("kernel=True needs a notebook or IPython. Leave it out here.")
        folder, origin = split_origin(workspace)
        place = os.fspath(store) if store else None
        self._setup = Setup(workspace=folder, store=place, include=include, state=state)
        self._setup.configure(provider, model, host=host, mode=mode, sandbox=sandbox, web=web)
        self._project = Project(self.settings)
        notices = self._project.restore()
        if origin:
            self._project.start_from(origin)
        self._project.require_workspace()
        self.conversation = Conversation(self._project, notebook_of(self._notebook()))
        self._launcher = Launcher(self._setup, self._project, self.conversation, self._view, mcp)
        self._launcher.notices += notices
        self._mcp = mcp
        self._preview: Preview | None = None
        for tool in tools:
            self.register_tool(tool)
        for function in inject:
            self.inject(function)
        if kernel:
            self.use_kernel()
        self._introduce()

    def run(self, prompt: str, *, watch: e.Watch | None = None, **options: Any) -> Result:
        """Work on `prompt` until the goal is met, a ceiling is reached or a person is needed.

        Args:
            prompt: What you want done.
            watch: Called with each event, in place of the usual drawing.
            options: Those of `agentnb run`, with `_` for `-`: `check="pytest -q"`, `max_steps=5`.
                One that can be repeated takes a list. `check`, `maximize` and `minimize` also
                take a function.
        """
        return self._launcher.start(prompt, options, watch)

    def ask(self, question: str, *, watch: e.Watch | None = None, **options: Any) -> Result:
        """Answer a question. It reads, searches and computes, and changes none of your files.

        Args:
            options: `data`, `mcp` and the ceilings, as for `run`. Those of a goal do not count.
        """
        return self._launcher.start(question, without_goal(options), watch, intent="ask")

    def hint(
        self,
        message: str = "",
        *,
        level: int | None = None,
        watch: e.Watch | None = None,
        **options: Any,
    ) -> Result:
        """Give a hint for the first part that fails, from a fix that was checked in a copy.

        Args:
            message: Anything that you want to say. The hint is in its language.
            level: 1 what fails, 2 where and why, 3 what to do, 4 the change itself. By default
                the next level, up to 3.
            options: The goal, as for `run`. By default the last hint's, or the project's tests.
        """
        from agentnb.tutor.hints import REQUEST, Hint

        task = Hint(self._setup, options, level, message, self._project.folder / "hint.json")
        request, own = message or REQUEST, without_goal(options)
        return self._launcher.start(request, own, watch, intent="hint", task=task)

    def review(self, what: str = "", *, watch: e.Watch | None = None, **options: Any) -> Result:
        """Review your own code, and change nothing. A fault is shown with an input that was run.

        Args:
            what: A file, or a sentence that names some. By default, what you have changed since
                your last commit, or else the file that you saved last.
        """
        from agentnb.tutor.review import REQUEST, Review

        request, own = what or REQUEST, without_goal(options)
        return self._launcher.start(request, own, watch, intent="review", task=Review(what))

    def cells(self, run: str | None = None) -> list[str]:
        """The code that a run computed its answer with, as notebook cells. By default, the last."""
        from agentnb.answers.cells import computation, required

        return required(computation(self.events(run)))

    def parts(self) -> list[e.Requirement]:
        """The conversation's checklist of requirements, each with how it stands."""
        return [*self.conversation.requirements()]

    def edit_parts(self, *, add: str = "", drop: int | str | None = None) -> list[e.Requirement]:
        """Change the checklist, and return it. With both arguments, an item gets a new text.

        Args:
            add: The text of a requirement.
            drop: The number of a requirement, or the name of a file.
        """
        text = Secrets.gather(self.settings).mask(add)
        self.conversation.set_requirements(edited(self.parts(), text, drop))
        return self.parts()

    def preview(self, command: str = "", *, watch: e.Watch | None = None) -> "Preview":
        """Serve the project's app on this machine, in place of any earlier preview.

        Args:
            command: What starts the app. By default it is found from the files.
        """
        from agentnb.apps.preview import Preview

        self.stop_preview()
        self._preview = Preview(self._launcher.begin(), command)
        (watch or self._tell)(e.Notice(text="The app is running.", link=self._preview.url))
        return self._preview

    def stop_preview(self) -> None:
        """Stop the app that `preview` serves."""
        if self._preview:
            self._preview.stop()

    def compete(
        self,
        folder: str | os.PathLike[str] | None = None,
        metric: str = "",
        *,
        request: str = "",
        watch: e.Watch | None = None,
        **options: Any,
    ) -> Result:
        """Write `solution.py` and `submission.csv` for a competition. It takes `run`'s options too.

        Args:
            folder: With the train, test and sample submission tables. Default: the attached one.
            metric: The competition's, such as "auc" or "rmse".
            request: What the model is to try.
        """
        goal = {"compete": os.fspath(folder or ATTACHED), "metric": metric or None}
        return self.run(request, watch=watch, **(goal | options))

    def resume(
        self,
        name: str | None = None,
        *,
        approve: bool | None = None,
        always: bool = False,
        reason: str = "",
        watch: e.Watch | None = None,
        **options: Any,
    ) -> Result:
        """Go on with the run of that name, or the last one. It takes `run`'s options too.

        Args:
            approve: The answer to a call that is waiting.
            always: Approve calls of this kind for the rest of the run.
            reason: Why not; the model reads it.
        """
        approve = True if always and approve is None else approve
        if self._notebook() and _had_kernel(self.events(name)):
            self.use_kernel()
        return self._launcher.resume(
            name, watch, options, approve=approve, always=always, reason=reason
        )

    def stop(self) -> None:
        """End the run within a second, from any thread. It can be resumed."""
        self._launcher.cancel.stop()

    def steer(self, text: str) -> None:
        """Say something to the model before its next step, from any thread."""
        self._launcher.inbox.put(text)

    def undo(
        self,
        run: str | None = None,
        *,
        to: int | None = None,
        later: bool | Collection[str] = False,
    ) -> e.Undone:
        """Take back a run's changes, or those after step `to`. Again, it takes back the undo.

        Args:
            run: By default, the last of this conversation that changed a file.
            later: What later runs have changed goes too: all of them, or those that are named.
        """
        if isinstance(later, bool):
            later = self._project.run_ids() if later else ()
        return self._project.undo(run or self.conversation.last_change(), to, later=later)

    def later_changes(self, run: str, to: int) -> dict[str, list[str]]:
        """The other runs that `undo(run, to=to, later=True)` would reach, each with its files."""
        project = self._project
        planned = project.plan_undo(run, to, project.run_ids())
        files = {one.run: files_of(one, project.checkpoints) for one in planned if one.run != run}
        return {name: paths for name, paths in files.items() if paths}

    def merge(self, run: str | None = None) -> str:
        """Put a run's changes back into notebooks that you have since saved from an open tab."""
        return merge_notebooks(self._project, run or self.conversation.last_change())

    def commit(
        self, message: str = "", *, guard: str | None = None, watch: e.Watch | None = None
    ) -> None:
        """Commit the agent's changes of this conversation, if the guard passes. No hook runs."""
        from agentnb.run.commit import commit

        launcher, checkpoints = self._launcher, self._project.checkpoints
        settings, history = launcher.begin(), self.conversation.timeline()
        changed = [one for one in self.conversation.runs() if one.files and not one.is_undone]
        if not message.strip():
            message = one_line(changed[-1].prompt, 72) if changed else "Undo the agent's changes"
        shell = launcher.shell_for(settings, Secrets.gather(settings))
        for notice in commit(
            history, message.strip(), guard, settings, checkpoints, shell, launcher.cancel
        ):
            (watch or self._tell)(notice)
        self._project.flush()

    def submit(
        self, prompt: str = "", *, watch: e.Watch | None = None, **options: Any
    ) -> list[str]:
        """Have Kaggle run the request in the background. It takes `run`'s options. Gives job names.

        Args:
            datasets: Kaggle datasets to attach, each as OWNER/NAME.
            competition: One to attach. With a `metric` and no prompt, the job competes in it.
            copies: Of a score goal, each with another seed.
            again: A job that has ended, to go on with it.
            dry_run: A folder, to write there what would be sent.
            confirm: Is told what will be sent, and says whether to send it.
        """
        return self._queue().submit(prompt, watch=watch or self._tell, **options)

    def jobs(self) -> "Listing":
        """How each job stands. Those that wait are sent, if Kaggle has room."""
        return self._queue().listing()

    def fetch(self, job: str, *, watch: e.Watch | None = None) -> Result:
        """Bring a job home as an ordinary run, and evaluate its goal here."""
        conversation = self.conversation
        place = {"conversation": conversation.name, "notebook": conversation.notebook}
        fetched = self._queue().fetch(job, place)
        conversation.join(fetched.run)
        if fetched.can_be_evaluated:
            self._launcher.notices += fetched.notices
            return self._launcher.resume(fetched.run, watch, {}, task=Runner.look)
        journal = self._project.journal(fetched.run)
        with self._view(watch, journal.events[:-1]) as view:
            for event in (*fetched.notices, journal.events[-1]):
                journal.append(event)
                view(event)
        self._project.flush()
        return result_of(RunState(journal.events), journal)

    def recover(self, checkpoint: str, *paths: str) -> str:
        """Return files that were replaced. The notice that told of it names the checkpoint."""
        return self._project.recover(checkpoint, paths)

    def save(self) -> e.Saved:
        """Save the workspace to the store now, with your own edits."""
        return self._project.save_workspace()

    def runs(self) -> list[RunSummary]:
        """A summary of each run of this workspace, newest first."""
        return self._project.runs()

    def events(self, run: str | None = None) -> list[e.Stored]:
        """The journal of a run, by default of the last."""
        return self._project.journal(run or self.conversation.require_latest()).events

    def diff(self, run: str | None = None, *, step: int | None = None) -> str:
        """What a run or a step changed. By default, the last change that no undo took back."""
        if run or step is not None:
            return self._project.step_diff(run or self.conversation.last_change(), step)
        run = self.conversation.last_standing_change()
        return self.conversation.standing_diff(run) if run else ""

    def prune(self, keep: int) -> list[str]:
        """Delete all but the newest `keep` runs, here and in the store. Gives their names."""
        return self._project.prune(keep)

    @property
    def memory(self) -> Memory:
        """The workspace's notes and preferences."""
        return self._project.memory

    def new_conversation(self) -> None:
        """Let the next run begin a new conversation. The files stay as they are."""
        self.conversation.start_afresh()

    def continue_from(self, run: str | None = None) -> list[str]:
        """Go on with the conversation of a run, the last one by default. Gives its runs."""
        run = run or self.conversation.last_anywhere() or self.conversation.require_latest()
        self.conversation.join_named(run)
        return [summary.run for summary in self.conversation.runs()]

    def configure(
        self,
        *,
        provider: str | Sequence[str] | None = None,
        model: str | Model | None = None,
        host: str | None = None,
        mode: str | None = None,
        sandbox: str | None = None,
        web: bool | None = None,
    ) -> None:
        """Change these for later runs. What is not given stays."""
        self._setup.configure(provider, model, host=host, mode=mode, sandbox=sandbox, web=web)

    def trust(self, *, agree: bool = True) -> str:
        """`agentnb.trust`, for this agent's workspace. It takes effect at once."""
        said, was = trust(self.settings.workspace, agree=agree), self._project.settings
        self._setup.reload()
        if (was.store, was.include) != (self.settings.store, self.settings.include):
            self._project = Project(self.settings)
            self.conversation = self.conversation.moved_to(self._project)
            launcher = Launcher(
                self._setup, self._project, self.conversation, self._view, self._mcp
            )
            launcher.tools, launcher.injections = self._launcher.tools, self._launcher.injections
            launcher.notices += self._project.restore()
            self._launcher = launcher
        return said

    @property
    def settings(self) -> Settings:
        """The settings in force, such as `workspace` and `mode`."""
        return self._setup.settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        self._setup.settings = settings

    @property
    def model_name(self) -> str:
        """The model that the next run will ask."""
        return self._setup.model_name

    def models(self) -> list[str]:
        """The models that the provider offers."""
        return self._setup.models()

    def register_tool(
        self,
        function: Callable[..., Any] | Tool | None = None,
        *,
        risk: Risk = "edit",
        name: str | None = None,
    ) -> Any:
        """`@register_tool`, for this agent. A tool of the same name is replaced."""
        if function is None:
            return lambda function: self.register_tool(function, risk=risk, name=name)
        tool = (
            function
            if isinstance(function, Tool)
            else register_tool(function, risk=risk, name=name)
        )
        self._launcher.tools[tool.name] = tool
        return tool

    def inject(self, function: Callable[..., Any]) -> Injection:
        """`@inject`, for this agent."""
        injection = as_injection(function)
        self._launcher.injections[injection.name.replace("<lambda>", repr(function))] = injection
        return injection

    def use_kernel(self) -> None:
        """From now on, do as `kernel=True` does."""
        from agentnb.tools.kernel.tools import kernel_tools, variables_injection

        for tool in kernel_tools(self._notebook()):
            self.register_tool(tool)
        self.inject(variables_injection(self._notebook()))

    def _queue(self) -> "Queue":
        from agentnb.jobs.queue import Queue

        return Queue(self._project, self._launcher.begin())

    def _view(
        self, watch: e.Watch | None, earlier: list[e.Stored]
    ) -> AbstractContextManager[e.Watch]:
        return nullcontext(watch) if watch else self._draw(earlier)

    # What a user interface overrides.

    def _notebook(self) -> Any:
        """The IPython shell that this agent was made in, if any."""

    def _introduce(self) -> None:
        """Make a new agent known to its surroundings."""

    def _draw(self, earlier: list[e.Stored]) -> AbstractContextManager[e.Watch]:
        """What shows a run that nobody watches. Of that run, `earlier` has happened already."""
        return nullcontext(lambda event: None)

    def _tell(self, event: e.Event) -> None:
        """Show an event of work that is no run, and that nobody watches."""


def _had_kernel(events: Sequence[e.Stored]) -> bool:
    return any(isinstance(event, e.Request) and "run_python" in event.tools for event in events)


def setup_of(agent: Agent) -> dict[str, Any]:
    return agent._setup.as_arguments()
