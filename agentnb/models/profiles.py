"""What differs between families of models, as one table. The rest is asked of the server."""

import re
from dataclasses import replace

from agentnb.models.protocol import Profile, Sampling

COLDEST_THINKING = 0.6  # Models that think fall into loops when run colder.
REPLY_SHARE = 4  # A reply may take a quarter of the context; its thinking, half of that.

# The first row whose name occurs in the model's name or family applies. `context_tokens` is what
# to ask Ollama for when nothing else decides.
_ROOMY = Profile("", context_tokens=16384, reply_tokens=4096, thinking_tokens=2048)
_QWEN = replace(_ROOMY, name="qwen3", temperature=0.6, resend_thinking=True)
_WARM = replace(_ROOMY, temperature=1.0, resend_thinking=True)
FAMILIES = (
    replace(_WARM, name="gpt-oss", effort="low", sampling=Sampling(1.0, 1.0, 0)),
    replace(_ROOMY, name="deepseek-r1", temperature=0.6),
    replace(_QWEN, sampling=Sampling(0.6, 0.95, 20), quick_sampling=Sampling(0.7, 0.8, 20)),
    replace(_ROOMY, name="qwen"),
    replace(_WARM, name="gemma", sampling=Sampling(1.0, 0.95, 64)),
    Profile("smollm", reply_tokens=1024, thinking_tokens=512),
    Profile("llama"),
    Profile(""),
)


def profile_for(model: str, family: str = "", size: str = "") -> Profile:
    """A model's profile.

    `family` and `size` are the server's words. Without them, the name has to tell.
    """
    known_as = f"{model} {family}".lower().replace("gptoss", "gpt-oss")
    row = next(row for row in FAMILIES if row.name in known_as)
    named = re.search(r"(?<![\w.])\d+(\.\d+)?b\b", model.lower())
    return replace(row, name=model, parameters=parameter_count(size or (named[0] if named else "")))


def fitted(profile: Profile, context_tokens: int) -> Profile:
    reply = min(profile.reply_tokens, context_tokens // REPLY_SHARE)
    thinking = min(profile.thinking_tokens, reply // 2)
    return replace(
        profile, context_tokens=context_tokens, reply_tokens=reply, thinking_tokens=thinking
    )


def parameter_count(size: str) -> float:
    """The number in a server's `134.52M` or `1.7B`. Anything else gives 0."""
    read = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMBT])", size.strip().upper())
    return float(read[1]) * 1000 ** ("KMBT".index(read[2]) + 1) if read else 0
