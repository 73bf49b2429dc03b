"""From what the user gave to a goal. A new kind of goal is named here."""

from agentnb.goals.command import CommandGoal
from agentnb.goals.function import FunctionGoal
from agentnb.goals.goal import CheckArgument, Goal, Site
from agentnb.goals.notebook import NotebookGoal

GOALS: tuple[type[Goal], ...] = (FunctionGoal, NotebookGoal, CommandGoal)  # The first that fits.


def open_goal(check: CheckArgument, site: Site) -> Goal:
    return next(filter(None, (kind.of(check, site) for kind in GOALS)))
