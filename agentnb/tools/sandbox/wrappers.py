"""The commands that put a supervisor inside bubblewrap or Landlock."""

import os
from collections.abc import Iterator
from pathlib import Path

from agentnb.tools.sandbox.view import TMP, Rules
from agentnb.tools.shell.process.jobs import PYTHON

_LANDLOCK = Path(__file__).resolve().with_name("landlock.py")
_GPUS = ("nvidia*", "dri", "kfd", "dxg")
_DEVICES = ("null", "zero", "full", "random", "urandom", "ptmx", "shm", *_GPUS)
# Whoever connects to one of these can start a process outside the sandbox.
_SERVICES = (
    *("run/docker.sock", "run/podman/podman.sock", "run/containerd/containerd.sock"),
    *("run/dbus/system_bus_socket", "run/systemd/private", "run/user/*", "run/screen/*/*"),
    *("run/WSL", "tmp/.X11-unix/*", "tmp/tmux-*/*", "tmp/ssh-*/*"),
)


def bubblewrap(rules: Rules, *, network: bool) -> list[str]:
    command = ["bwrap", "--unshare-all", "--cap-drop", "ALL", "--as-pid-1"]
    command += ["--share-net"] if network else []
    command += ["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
    for setting in ("/proc/sys", "/proc/sysrq-trigger"):  # Root could write them.
        command += ["--ro-bind-try", setting, setting]
    for device in _devices(_GPUS):
        command += ["--dev-bind", device, device]
    sealed = []
    for path, access in rules.items():
        place = str(path)
        if access == "hide" and path.is_dir():
            command += ["--tmpfs", place]
            sealed += ["--remount-ro", place] if path != TMP else []
        elif access == "hide":
            command += ["--ro-bind", os.devnull, place]  # A device on this mount can't be opened.
        elif path.is_symlink():
            command += ["--symlink", str(path.readlink()), place]
        else:
            command += ["--bind" if access == "write" else "--ro-bind", place, place]
    return [*command, *sealed, "--"]


def landlock(rules: Rules, *, network: bool) -> list[str]:
    # Landlock can't tell a test's own Unix socket from a service's, so it is all or none.
    has_services = any(any(Path("/").glob(pattern)) for pattern in _SERVICES)
    sockets = "online" if network else "no-sockets" if has_services else "offline"
    devices = ["hide:/dev", *(f"write:{device}" for device in _devices(_DEVICES))]
    files = [f"{access}:{path}" for path, access in rules.items()]
    return [*PYTHON, str(_LANDLOCK), sockets, *devices, *files, "--"]


def _devices(patterns: tuple[str, ...]) -> Iterator[str]:
    return (str(path) for pattern in patterns for path in sorted(Path("/dev").glob(pattern)))
