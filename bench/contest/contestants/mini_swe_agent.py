"""mini-swe-agent, set up as its guide to local models advises.

- LiteLLM's `ollama_chat/` provider, with no cost tracking and nothing that needs the network.
- Its own `mini.yaml` for a model with native tools, and `mini_textbased.yaml` for one without.
- Nothing is confirmed, and only the clock stops it: no limit on steps, cost or format errors.
- As it ships, it refuses a text reply unless that has exactly one `mswea_bash_command` block, which
  small models rarely manage. Here the first such block runs, or else the first `bash` or `sh` one.

Its claim is the command that submits the work. It also exits with 0 when it gives up.
"""

import json
from typing import Any

from bench.contest.box import HOME, MODEL_URL, Launch
from bench.contest.contestants.peer import LITELLM, Peer
from bench.contest.engine import Engine
from bench.contest.tasks import Task

_ACTION = r"\A(?:.*?```mswea_bash_command|.*?```(?:bash|sh))\s*\n(.*?)\n```"
_GAVE_UP = ("LimitsExceeded", "TimeExceeded", "RepeatedFormatError")
_ENVIRONMENT = {**LITELLM, "MSWEA_CONFIGURED": "true", "MSWEA_SILENT_STARTUP": "1"}


class MiniSweAgent(Peer):
    package = "mini-swe-agent"
    version = "2.4.6"
    pins = ("litellm==1.114.2",)

    def launch(self, task: Task, engine: Engine, seconds: float) -> Launch:
        model: dict[str, Any] = {
            "model_name": f"ollama_chat/{engine.model}",
            "model_kwargs": {"api_base": MODEL_URL, "num_ctx": engine.context},
            "cost_tracking": "ignore_errors",
        }
        if native := engine.has_tools():
            model["model_class"] = "litellm"
        else:
            model |= {"model_class": "litellm_textbased", "action_regex": _ACTION}
        agent = {"step_limit": 0, "cost_limit": 0, "max_consecutive_format_errors": 0}
        command = [str(self.folder / "bin" / "mini"), "--task", task.briefing]
        command += ["--config", "mini.yaml" if native else "mini_textbased.yaml"]
        command += ["--config", f"{HOME}/contest.yaml", "--yolo", "--exit-immediately"]
        home = {"contest.yaml": json.dumps({"model": model, "agent": agent})}
        return Launch(command, _ENVIRONMENT, self.reads, home)

    def says_done(self, output: str) -> bool:
        _, ended, reason = output.rpartition("\nExit:\n")
        return bool(ended) and not reason.startswith(_GAVE_UP)
