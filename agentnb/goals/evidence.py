"""What a run's checks have shown so far, folded from its events."""

from agentnb import events as e


class Evidence:
    def __init__(self) -> None:
        self.commit = ""  # The workspace, as of the last checkpoint.
        self.changed: set[str] = set()  # By the agent.
        self.edited: set[str] = set()  # By the user, since the tests were frozen.
        self.check: e.Check | None = None  # The last word on the files as they are.
        self.baselines: dict[str, e.Check] = {}  # The first of each command.
        self.frozen: e.Frozen | None = None
        self.frozen_commit, self.frozen_goal = "", e.Goal()
        self._goal = e.Goal()
        self._check_at: dict[str, e.Check] = {}

    def add(self, event: e.Stored) -> None:
        match event:
            case e.Allowance():
                self._goal = event.goal
            case e.Checkpoint(by="agent"):
                self.commit = event.commit
                self.changed.update(event.files if event.step else ())
                self.edited.difference_update(event.files)
            case e.Checkpoint():
                self.commit = event.commit
                self.edited.update(event.files)
            case e.Frozen():
                if self.edited & {*event.files, *(self.frozen.files if self.frozen else ())}:
                    self.baselines.clear()  # The user's new tests count anew.
                self.edited.clear()
                self.frozen, self.frozen_commit, self.frozen_goal = event, self.commit, self._goal
            case e.Check():
                self._add_check(event)
            case e.Candidate() if self.check:  # With what the check itself wrote.
                self._check_at[event.commit] = self.check
            case e.StartedOver():
                self.check = self._check_at.get(event.commit, self.check)

    def has_failed_here(self) -> bool:
        was = self._check_at.get(self.commit)
        return bool(was and not was.passed and was.command == self._goal.check)

    def _add_check(self, check: e.Check) -> None:
        self.baselines.setdefault(check.command, check)
        if check.role != "baseline":
            self.check = check
            if not (check.partial and check.commit in self._check_at):
                self._check_at[check.commit] = check
