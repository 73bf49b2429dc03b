"""One event loop for all of an agent's async tools."""

import threading
import weakref
from collections.abc import Coroutine
from concurrent.futures import Future
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio


class EventLoop:
    """The event loop of async tools.

    It lasts from call to call, as a tool's connections do, and starts when first needed. It has a
    thread of its own, because in a notebook the agent's thread already runs a loop.
    """

    def submit(self, coroutine: Coroutine[Any, Any, object]) -> Future[object]:
        import asyncio

        async def contained() -> object:
            try:
                return await coroutine
            except SystemExit as error:  # It would end the loop for every tool.
                raise RuntimeError(f"The tool exited ({error}).") from None

        return asyncio.run_coroutine_threadsafe(contained(), self._loop)

    @cached_property
    def _loop(self) -> "asyncio.AbstractEventLoop":
        import asyncio

        loop = asyncio.new_event_loop()

        def serve() -> None:
            loop.run_forever()
            loop.close()

        threading.Thread(target=serve, name="agentnb-tools", daemon=True).start()
        weakref.finalize(self, loop.call_soon_threadsafe, loop.stop)
        return loop
