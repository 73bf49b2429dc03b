"""One contestant on one task: confined, metered, and stopped when time is up."""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from agentnb.errors import AgentError
from bench.contest.box import Launch, boxed
from bench.contest.engine import Engine
from bench.contest.meter import Exchange, Meter


@dataclass(frozen=True)
class Attempt:
    exit_code: int | None
    began: float
    seconds: float
    exchanges: list[Exchange]

    @property
    def first_request_seconds(self) -> float | None:
        return self.exchanges[0].began - self.began if self.exchanges else None


def attempt(
    launch: Launch, workspace: Path, output: Path, engine: Engine, *, seed: int, seconds: float
) -> Attempt:
    meter = Meter(engine, seed)
    # The box closes first: the contestant's end is what cancels its request.
    with ExitStack() as metering, boxed(launch, workspace, output) as running:
        began = time.monotonic()
        metering.enter_context(meter.serving(running.listener))
        exit_code = running.wait(seconds)
        ended = time.monotonic()
    if meter.outage:
        raise AgentError(f"Ollama at {engine.url} broke off. Start it, then run this again.")
    for exchange in meter.exchanges:
        exchange.ended = min(exchange.ended, ended)
    return Attempt(exit_code, began, ended - began, meter.exchanges)
