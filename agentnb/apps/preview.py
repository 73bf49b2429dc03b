"""Serving a project's app in the sandbox, at an address that only this machine can reach."""

import atexit
import math
import os
import shutil
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from ipaddress import ip_address
from itertools import islice

import psutil
from typing_extensions import Self

from agentnb.apps import loopback
from agentnb.apps.find import find_web_app
from agentnb.cancel import Cancelled, CancelToken
from agentnb.errors import AgentError
from agentnb.secrets import Secrets
from agentnb.settings import Settings
from agentnb.text import clip
from agentnb.tools.access import Access
from agentnb.tools.files.workspace import Workspace
from agentnb.tools.shell.shell import Shell

START_SECONDS = 60
MAX_LISTED = 20_000
_MARK = "_AGENTNB_PREVIEW"  # In the environment of the app's processes.


class Preview:
    """A running app. It is served until `stop` is called, or until Python ends.

    Attributes:
        url: Its address on this machine.
        port: Its port.
        command: What started it.
    """

    def __init__(self, settings: Settings, command: str = "") -> None:
        wanted, self._mark = _free_port(), uuid.uuid4().hex
        self.command = command or _serve_command(settings, wanted)
        self._cancel, self._output = CancelToken(), ""
        # An approving mode would also open the user's own folders to the app.
        settings = settings.model_copy(update={"mode": "ask"})
        shell = Shell(settings, Secrets.gather(settings))
        if shell.sandbox in ("docker", "podman"):
            raise AgentError("An app in a container can't be opened. Choose another --sandbox.")
        shell.open(Access(is_online=True), id)
        self._thread = threading.Thread(target=self._serve, args=(shell, wanted), daemon=True)
        self._thread.start()
        atexit.register(self.stop)
        try:
            host, self.port = self._address()
        except BaseException:
            self.stop()
            raise
        self.url = f"http://{host}:{self.port}/"

    def __repr__(self) -> str:
        return f"<Preview at {self.url}{'' if self.is_running else ', stopped'}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def is_running(self) -> bool:
        """Whether the app is still served."""
        return self._thread.is_alive()

    def wait(self) -> None:
        """Block until the app is stopped. It is an error if it ends by itself."""
        while self.is_running:
            self._thread.join(0.2)
        if not self._cancel.stopped:
            raise self._ended()

    def stop(self) -> None:
        """Stop the app, and all that it has started."""
        self._cancel.stop()
        self._thread.join()
        atexit.unregister(self.stop)

    def _serve(self, shell: Shell, port: int) -> None:
        folder = shell.scratch / "loopback"
        folder.mkdir()
        shutil.copy(loopback.__file__, folder / "sitecustomize.py")
        variables = {
            _MARK: self._mark,
            "HOST": "127.0.0.1",
            "PORT": str(port),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(folder), shell.python_path])),
        }
        with closing(shell), suppress(Cancelled):
            ran = shell.run(self.command, self._cancel, timeout=math.inf, env=variables)
            self._output = ran.output
            shell.poll(self._cancel, math.inf)  # It may have left its server in the background.

    def _address(self) -> tuple[str, int]:
        """Where the app listens, once it does."""
        deadline = time.monotonic() + START_SECONDS
        while not (addresses := list(self._listening())):
            if not self.is_running:
                raise self._ended()
            if time.monotonic() > deadline:
                raise AgentError(
                    f"`{self.command}` opened no port in {START_SECONDS} seconds. "
                    "Give the command that starts your app's server."
                )
            time.sleep(0.05)
        if not all(ip_address(host).is_loopback for host, _ in addresses):
            raise AgentError(
                f"`{self.command}` would let other computers in, so it was stopped. "
                "Make it listen on 127.0.0.1."
            )
        host, port = min(addresses)
        return f"[{host}]" if ":" in host else host, port

    def _listening(self) -> Iterator[tuple[str, int]]:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if process.environ().get(_MARK) != self._mark:
                    continue
                # Colab's psutil has only the older name.
                sockets = getattr(process, "net_connections", None) or process.connections
                for one in sockets("tcp"):
                    if one.status == psutil.CONN_LISTEN:
                        yield one.laddr.ip.removeprefix("::ffff:"), one.laddr.port

    def _ended(self) -> AgentError:
        printed = f" It printed:\n{clip(self._output.strip(), 1500)}" if self._output else ""
        return AgentError(f"`{self.command}` has ended. Correct it, and try again.{printed}")


def _serve_command(settings: Settings, port: int) -> str:
    root = settings.workspace
    if app := find_web_app(root, islice(Workspace(root).files(), MAX_LISTED)):
        return app.serve_command(root, port)
    raise AgentError(
        "No Flask, FastAPI, Django or Streamlit app and no index.html was found. "
        'Give the command that starts your app, as in: agentnb preview "npm start"'
    )


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
