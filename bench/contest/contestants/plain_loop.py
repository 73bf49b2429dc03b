"""The loop that anyone would write first, as a baseline: `plain_loop.py URL MODEL TASK`.

The model gets the task, the names of the files and four tools, and makes one call a reply, as JSON.
Ollama's JSON mode keeps the replies readable, and a bad call is answered with what is wrong. Every
request holds the whole conversation. Sampling is the server's default, and the model decides when
it is done: calling `finish` is its claim, and the only way to exit with 0.

It runs as a script inside the box, so it uses only the standard library.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from urllib.request import Request, urlopen

COMMAND_SECONDS = 30
OUTPUT_CHARACTERS = 4000
REPLY_TOKENS = 2048
SYSTEM = """\
You are a coding agent, working in a project folder. Reply with exactly one tool call, as JSON:

{"tool": "read_file", "path": "<file>"}
{"tool": "write_file", "path": "<file>", "content": "<the whole new file>"}
{"tool": "run", "command": "<shell command>"}
{"tool": "finish"}

You get the result of each call. Read the code, change it, run the check, and finish if it passes.\
"""


def read_file(path: str) -> str:
    return Path(path).read_text(encoding="utf-8")


def write_file(path: str, content: str) -> str:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content, encoding="utf-8")
    return f"Wrote {path}."


def run(command: str) -> str:
    done = subprocess.run(
        command,
        shell=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=COMMAND_SECONDS,
    )
    return f"{done.stdout[-OUTPUT_CHARACTERS:]}\nExit code: {done.returncode}"


TOOLS: dict[str, Callable[..., str]] = {
    "read_file": read_file,
    "write_file": write_file,
    "run": run,
}


def act(reply: str) -> str | None:
    """The result of the reply's call, or None if that is `finish`."""
    try:
        call, _ = json.JSONDecoder(strict=False).raw_decode(reply, reply.index("{"))
        name = call.pop("tool", None)
        if name == "finish":
            return None
        if name not in TOOLS:
            return f'Error: "tool" must be one of {", ".join(TOOLS)} or finish.'
        return TOOLS[name](**call.get("arguments", call))
    except (ValueError, TypeError, OSError, subprocess.TimeoutExpired) as error:
        return f"Error: {error}. Reply with one tool call, as JSON."


def ask(url: str, model: str, messages: list[dict[str, str]]) -> str:
    body = {"model": model, "messages": messages, "format": "json", "stream": False}
    data = json.dumps({**body, "options": {"num_predict": REPLY_TOKENS}}).encode()
    with urlopen(Request(f"{url}/api/chat", data, {"Content-Type": "application/json"})) as answer:
        return str(json.load(answer)["message"]["content"])


def main(url: str, model: str, task: str) -> None:
    files = "\n".join(sorted(str(path) for path in Path().rglob("*") if path.is_file()))
    messages = [
        {"role": "system", "content": SYSTEM},
        {"role": "user", "content": f"{task}\n\nFiles:\n{files}"},
    ]
    while True:
        reply = ask(url, model, messages)
        print(reply)
        if (result := act(reply)) is None:
            return
        print(result)
        messages += [{"role": "assistant", "content": reply}, {"role": "user", "content": result}]


if __name__ == "__main__":
    main(*sys.argv[1:])
