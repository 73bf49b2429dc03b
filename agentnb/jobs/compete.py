"""`agentnb.compete()`: a competition in one call."""

import inspect
import os
from typing import Any

from agentnb.agent import Agent, Result


def compete(
    folder: str | os.PathLike[str] | None = None, metric: str = "", **options: Any
) -> Result:
    """Write `solution.py` and `submission.csv`, with the options of `Agent` and its `compete`."""
    names = options.keys() & inspect.signature(Agent).parameters.keys()
    agent = Agent(**{name: options.pop(name) for name in names})
    return agent.compete(folder, metric, **options)
