"""What differs between families of models, as one table. The rest is asked of the server."""

import re
from dataclasses import replace

from agentnb.models.protocol import Profile

FOCUSED_BELOW = 3e9  # Parameters.
REPLY_SHARE = 4  # A reply may take a quarter of the context; its thinking, half of that.

# The first row whose name occurs in the model's name or family applies. `context_tokens` is what
# to ask Ollama for when nothing else decides. Models that think fall into loops when run cold.
_ROOMY = Profile("", context_tokens=16384, reply_tokens=4096, thinking_tokens=2048)
FAMILIES = (
    replace(_ROOMY, name="gpt-oss", temperature=1.0, resend_thinking=True, effort="low"),
    replace(_ROOMY, name="deepseek-r1", temperature=0.6),
    replace(_ROOMY, name="qwen3", temperature=0.6),
    replace(_ROOMY, name="qwen"),
    replace(_ROOMY, name="gemma", temperature=0.7),
    Profile("smollm", reply_tokens=1024, thinking_tokens=512),
    Profile("llama"),
    Profile(""),
)


def profile_for(model: str, family: str = "") -> Profile:
    known_as = f"{model} {family}".lower().replace("gptoss", "gpt-oss")
    return replace(next(row for row in FAMILIES if row.name in known_as), name=model)


def fitted(profile: Profile, context_tokens: int) -> Profile:
    reply = min(profile.reply_tokens, context_tokens // REPLY_SHARE)
    thinking = min(profile.thinking_tokens, reply // 2)
    return replace(
        profile, context_tokens=context_tokens, reply_tokens=reply, thinking_tokens=thinking
    )


def parameter_count(size: str) -> float | None:
    """From a server's `134.52M` or `1.7B`."""
    read = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMBT])", size.strip().upper())
    return float(read[1]) * 1000 ** ("KMBT".index(read[2]) + 1) if read else None


def is_small(size: str) -> bool:
    return 0 < (parameter_count(size) or 0) < FOCUSED_BELOW
