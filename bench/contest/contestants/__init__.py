"""The contestants, by name."""

from bench.contest.contestants.base import Contestant
from bench.contest.contestants.ours import Agentnb

CONTESTANTS: dict[str, Contestant] = {"agentnb": Agentnb()}
