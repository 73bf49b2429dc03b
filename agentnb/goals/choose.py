"""From what the user gave to a goal. A new kind of goal is named here."""

from agentnb import events as e
from agentnb.goals.command import CommandGoal
from agentnb.goals.examples.goal import open_examples
from agentnb.goals.function import FunctionGoal
from agentnb.goals.goal import Goal, Site
from agentnb.goals.new_tests import NewTests
from agentnb.goals.notebook import NotebookGoal
from agentnb.goals.score import ScoreGoal

GOALS: tuple[type[Goal], ...] = (FunctionGoal, NotebookGoal, CommandGoal)  # The first that fits.


def open_goal(terms: e.Goal, site: Site) -> Goal:
    if terms.competition:  # Only this one needs pandas.
        from agentnb.goals.competition.goal import CompetitionGoal

        return CompetitionGoal(terms, site)
    if terms.scorer:
        return ScoreGoal(terms, site)
    if terms.write_tests:
        return NewTests(terms, site)
    if terms.examples:
        return open_examples(terms, site)
    check = site.functions[terms.name] if terms.check_is_function else terms.name
    return next(filter(None, (kind.of(check, site) for kind in GOALS)))
