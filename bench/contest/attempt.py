"""One contestant on one task: confined, metered, and stopped when time is up."""

import math
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from agentnb.errors import AgentError
from bench.contest.box import Launch, boxed
from bench.contest.engine import Engine
from bench.contest.meter import Exchange, Meter
from bench.contest.results import Conditions


@dataclass(frozen=True)
class Attempt:
    exit_code: int | None
    began: float
    seconds: float
    t4_seconds: float
    exchanges: list[Exchange]

    @property
    def first_request_seconds(self) -> float | None:
        return self.exchanges[0].began - self.began if self.exchanges else None


def attempt(
    launch: Launch, workspace: Path, output: Path, engine: Engine, seed: int, limits: Conditions
) -> Attempt:
    meter = Meter(engine, seed, as_t4=bool(limits.t4_seconds))
    # The box closes first: the contestant's end is what cancels its request.
    with ExitStack() as metering, boxed(launch, workspace, output) as running:
        began = time.monotonic()
        metering.enter_context(meter.serving(running.listener))
        while True:
            exit_code, ended = running.wait(0.05), time.monotonic()
            spent = meter.t4_seconds(began, ended)
            is_late = ended - began >= limits.seconds or spent >= (limits.t4_seconds or math.inf)
            if is_late or exit_code is not None:
                break
    if meter.outage:
        raise AgentError(f"Ollama at {engine.url} broke off. Start it, then run this again.")
    for exchange in meter.exchanges:
        exchange.ended = min(exchange.ended, ended)
    return Attempt(exit_code, began, ended - began, spent, meter.exchanges)
