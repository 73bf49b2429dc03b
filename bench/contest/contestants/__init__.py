"""The contestants, by name."""

from bench.contest.contestants.aider import Aider
from bench.contest.contestants.base import Contestant
from bench.contest.contestants.mini_swe_agent import MiniSweAgent
from bench.contest.contestants.ours import Agentnb, Conversation, Release
from bench.contest.contestants.plain import Plain, Resample

CONTESTANTS: dict[str, Contestant] = {
    "agentnb": Agentnb(),
    "conversation": Conversation(),
    "release": Release(),
    "resample": Resample(),
    "aider": Aider(),
    "mini-swe-agent": MiniSweAgent(),
    "plain": Plain(),
}
