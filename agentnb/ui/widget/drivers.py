"""Two ways to run the agent from a click. In both, only the kernel's own thread touches a widget.

Colab drops widget updates that come from any other thread, and no kernel takes a click while it
is busy with the last one.
"""

import asyncio
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

import ipywidgets

from agentnb import events as ev
from agentnb.events import Watch
from agentnb.ui.inline import FRAME_SECONDS, Throttle
from agentnb.ui.presence import tell_commands
from agentnb.ui.widget.parts import dispose, refill

Job = Callable[[Watch], object]
ECHO_SECONDS, LONGEST_WAIT = 3.0, 15.0  # For an echo, at first and at most.


class Audience(Protocol):
    def add(self, event: ev.Event) -> None: ...

    def draw(self) -> None: ...

    def redraw(self) -> None: ...

    def finish(self, error: Exception | None) -> None: ...


def run_in_foreground(job: Job, audience: Audience) -> None:
    """Run a job in the click's own handler. The kernel's interrupt is Stop."""
    throttle = Throttle()

    def watch(event: ev.Event) -> None:
        audience.add(event)
        if throttle.due(event):
            audience.draw()

    audience.finish(_failure_of(job, watch))


def _failure_of(job: Job, watch: Watch) -> Exception | None:
    """Run a job and return its error, which the notebook would hide."""
    try:
        job(watch)
    except KeyboardInterrupt:
        pass  # It came just before the run or just after; the run catches any other.
    except Exception as error:
        return error
    return None


class Paced:
    """A worker runs the job and only queues its events; an echo from the browser draws them.

    The kernel raises a hidden number, the browser copies it to a second one, and that change
    comes back as a message. Its handler draws and raises the number again, until the job ends.
    Between two echoes the kernel is free for clicks and for other cells. A connection that drops
    loses the echo, so a timer on the kernel's own loop asks again.
    """

    def __init__(self, audience: Audience, stop: Callable[[], None]) -> None:
        self.echoes = False  # Some front ends never do.
        self._audience = audience
        self._stop = stop
        self._stopping = False
        self._events: queue.SimpleQueue[ev.Event] = queue.SimpleQueue()
        self._worker: threading.Thread | None = None
        self._error: Exception | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._was_lost = False
        self.clock = ipywidgets.Box(layout={"display": "none"})
        self._wind()

    def ping(self, patience: float = ECHO_SECONDS) -> None:
        self._ping.value += 1
        self._cancel_timer()
        with suppress(RuntimeError):  # No loop runs.
            if self.echoes:
                self._timer = asyncio.get_running_loop().call_later(
                    patience, self._ask_again, patience
                )

    def _wind(self) -> None:
        self._ping, self._pong = ipywidgets.IntText(), ipywidgets.IntText()
        self._link = ipywidgets.jsdlink((self._ping, "value"), (self._pong, "value"))
        self._pong.observe(self._on_echo, "value")
        refill(self.clock, self._ping, self._pong)

    def _ask_again(self, waited: float) -> None:
        """Ping with new widgets, since the browser holds back changes of an unanswered one."""
        self._was_lost = True
        dispose(self._link)
        self._wind()
        self.ping(min(2 * waited, LONGEST_WAIT))

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def start(self, job: Job) -> None:
        self._stopping = False
        self._worker = threading.Thread(
            target=self._work, args=(job,), name="agentnb-chat", daemon=True
        )
        self._worker.start()
        self.ping()

    def stop(self) -> None:
        self._stopping = True
        self._stop()

    def close(self) -> None:
        self._cancel_timer()
        self._pong.unobserve(self._on_echo, "value")
        if worker := self._worker:
            self.stop()
            worker.join(timeout=10)
        dispose(self._link)

    def _work(self, job: Job) -> None:
        self._error = _failure_of(job, self._queue)

    def _queue(self, event: ev.Event) -> None:
        self._events.put(event)
        if self._stopping and not isinstance(event, ev.Finished):
            self._stop()  # The click may have come before there was a run to stop.

    def _on_echo(self, _change: Any) -> None:
        if not self.echoes:
            self.echoes = True
            tell_commands(echoes=True)
        self._cancel_timer()
        was_lost, self._was_lost, was_working = self._was_lost, False, bool(self._worker)
        try:
            if was_lost:
                self._audience.redraw()
            self._draw_frame()
        except KeyboardInterrupt:
            self.stop()
        finally:
            if was_working or was_lost:  # The last frame has to arrive too.
                self.ping()

    def _draw_frame(self) -> None:
        if not (worker := self._worker):
            return
        time.sleep(FRAME_SECONDS)  # Or a browser on the same machine would echo without pause.
        ended = not worker.is_alive()
        while not self._events.empty():
            self._audience.add(self._events.get())
        if ended:
            self._worker = None
            self._audience.finish(self._error)
        else:
            self._audience.draw()
