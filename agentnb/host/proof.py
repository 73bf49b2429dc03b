"""Trying each setting for speed on this machine, and keeping those that work and are faster."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

from agentnb.cancel import CancelToken
from agentnb.errors import AgentError
from agentnb.host.probes import Probes, TooSlow
from agentnb.host.server import Loaded
from agentnb.host.speedups import Speedup
from agentnb.models.protocol import Model
from agentnb.models.tuning import Verdict
from agentnb.text import one_line

LEAST_GAIN = 1.05  # Less may be noise.


class Tunable(Protocol):
    """An engine that can run its model under any choice of settings."""

    def load(self, speedups: Sequence[Speedup]) -> Loaded:
        """Have the model in memory, with just these. Quick if it already is."""

    def client(self, speedups: Sequence[Speedup]) -> Model: ...


class Proof:
    """The trial of some settings. Loading a model is the slow part, so they start all together."""

    def __init__(self, engine: Tunable, offered: Sequence[Speedup], cancel: CancelToken) -> None:
        self._engine, self._offered, self._cancel = engine, offered, cancel
        self._verdicts: dict[str, Verdict] = {}

    def verdicts(self) -> tuple[Verdict, ...]:
        """Raises AgentError if the model does not even run with none of the settings."""
        try:
            self._try_all()
        except TooSlow as error:
            for name in {speedup.name for speedup in self._offered} - self._verdicts.keys():
                self._verdicts[name] = Verdict(name=name, on=False, detail=f"not proved: {error}")
        return tuple(self._verdicts[speedup.name] for speedup in self._offered)

    def _try_all(self) -> None:
        running, probes = self._those_that_run()
        for speedup in running:
            if speedup.gain:
                try:
                    self._judge(speedup, speedup.gain(probes))
                except AgentError as error:
                    self._fail(speedup, error)
                    probes = self._probes(self._kept())
        for speedup in running:
            if not speedup.gain:
                self._compare(speedup, running, probes)

    def _those_that_run(self) -> tuple[list[Speedup], Probes]:
        together = None
        with suppress(AgentError):
            probes = self._probes(self._offered)
            if probes.is_sound:
                return list(self._offered), probes
            together = probes
        was_sound = self._probes([]).is_sound
        if together and not was_sound:  # The model can't copy the passage under any settings.
            self._engine.load(self._offered)
            return list(self._offered), together
        # Something is wrong. The settings are added one by one, to see which.
        running: list[Speedup] = []
        for speedup in self._offered:
            try:
                probes = self._probes([*running, speedup])
                if was_sound and not probes.is_sound:
                    raise AgentError("The model wrote nonsense.")
            except AgentError as error:
                self._fail(speedup, error)
            else:
                running.append(speedup)
        return running, self._probes(running)

    def _compare(self, speedup: Speedup, running: list[Speedup], probes: Probes) -> None:
        """Judge a setting by loading the model without it."""
        others = [one for one in running if one is not speedup]
        with_it = probes.writing
        try:
            self._judge(speedup, with_it / self._probes(others).writing)
        except AgentError:
            self._verdicts[speedup.name] = Verdict(
                name=speedup.name, on=True, detail="it is needed"
            )

    def _probes(self, speedups: Sequence[Speedup]) -> Probes:
        self._cancel.check()
        loaded = self._engine.load(speedups)
        return Probes(self._engine.client(speedups), loaded)

    def _kept(self) -> list[Speedup]:
        off = {name for name, verdict in self._verdicts.items() if not verdict.on}
        return [speedup for speedup in self._offered if speedup.name not in off]

    def _judge(self, speedup: Speedup, gain: float) -> None:
        if speedup.only_has_to_work:
            on, detail = gain > 0, "it works" if gain > 0 else "it found no GPU"
        else:
            on, detail = gain >= LEAST_GAIN, f"{gain:.1f} times as fast"
        self._verdicts[speedup.name] = Verdict(name=speedup.name, on=on, detail=detail)

    def _fail(self, speedup: Speedup, error: AgentError) -> None:
        detail = f"it failed: {one_line(str(error), 200).rstrip('.')}"
        self._verdicts[speedup.name] = Verdict(name=speedup.name, on=False, detail=detail)
