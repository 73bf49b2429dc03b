"""What twelve steps of 900 tokens of output each cost in input: `python -m bench.tokens`.

The real loop and clients talk to scripted servers on loopback. A token is four bytes of a request's
messages and tools, as JSON. The baseline is agentnb's first request with every output so far added
to it, and nothing for the calls, which favours the baseline.
"""

import os
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from agentnb import Agent, register_tool
from tests.fakes.groq import KEY, FakeGroq, size
from tests.fakes.ollama import FakeOllama, call

STEPS = 12
OUTPUT_TOKENS = 900


@register_tool(risk="read")
def page(number: int) -> str:
    """One page of a book."""
    return f"page {number} begins. ".ljust(OUTPUT_TOKENS * 4 - 5, "x") + " end."


def run(variables: dict[str, str]) -> None:
    """With none of the user's settings, so that no real provider is asked."""
    with TemporaryDirectory() as home, TemporaryDirectory() as workspace:
        variables = {"PATH": os.environ["PATH"], "AGENTNB_HOME": home, **variables}
        with patch.dict(os.environ, variables, clear=True):
            result = Agent(workspace, mode="auto", tools=[page]).run("read the book")
    assert result.outcome == "answered", result.reason


def row(label: str, bodies: list[dict[str, Any]]) -> str:
    sent = [size(body) for body in bodies]
    baseline = sum(sent[0] + OUTPUT_TOKENS * step for step in range(STEPS + 1))
    texts = [message.get("content") or "" for body in bodies for message in body["messages"]]
    whole = sum(any(page(number) in text for text in texts) for number in range(STEPS))
    largest = max(
        size(body) + (body.get("max_completion_tokens") or body["options"]["num_predict"])
        for body in bodies
    )
    cells = [f"{sum(sent):,}", f"{baseline:,}", f"{sum(sent) / baseline:.2f}", f"{whole}/{STEPS}"]
    return f"| {label} | {' | '.join(cells)} | {largest:,} |"


def main() -> None:
    replies = [*(call("page", number=number) for number in range(STEPS)), "Read."]
    print("| | Tokens in | Resending all | Ratio | Outputs seen whole | Largest, with its reply |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    with FakeOllama(replies) as ollama:
        run({"LLM_PROVIDER": "ollama", "OLLAMA_HOST": ollama.url, "OLLAMA_MODEL": ollama.model})
        print(row("Ollama", ollama.requests))
    with FakeGroq(replies) as groq:
        run({"LLM_PROVIDER": "groq", "GROQ_BASE_URL": groq.url, "GROQ_API_KEY": KEY})
        # With any that it refused as too large.
        print(row("Groq", [seen.body for seen in groq.seen if "messages" in seen.body]))


if __name__ == "__main__":
    main()
