"""Loading code while the first check runs, so that neither waits for the other."""

import sys
import threading
from contextlib import suppress
from importlib import import_module


def preload(*modules: str) -> None:
    """Only a head start: whoever needs a module still imports it, and hears of any failure."""

    def load() -> None:
        with suppress(Exception):
            for module in modules:
                import_module(module)

    if not sys.modules.keys() >= set(modules):
        threading.Thread(target=load, name="agentnb-preload").start()
