"""Which model to run on which hardware. Every tag here calls tools natively."""

from dataclasses import dataclass

GIB = 2**30


@dataclass(frozen=True)
class Choice:
    model: str
    context: int
    fallback: str | None = None  # From Hugging Face, for when Ollama's registry is out of reach.


# The least GPU memory, all cards together, that leaves room for the context. A T4 has 15 GiB.
_BY_MEMORY = (
    (24 * GIB, Choice("qwen3.8:27b", 32_768, "hf:unsloth/Qwen3.5-9B-GGUF")),
    (10 * GIB, Choice("qwen3.5:9b", 32_768, "hf:unsloth/Qwen3.5-9B-GGUF")),
    (5 * GIB, Choice("qwen3.5:4b", 16_384, "hf:unsloth/Qwen3.5-4B-GGUF")),
    (0, Choice("qwen3.5:4b", 8192, "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct")),
)


def choose(gpu_memory: int, model: str | None = None, context: int | None = None) -> Choice:
    """The best that fits, but for what the user asked for. A model they named is never swapped."""
    fitting = [choice for least, choice in _BY_MEMORY if gpu_memory >= least]
    best = fitting[0]
    if model is None:
        return Choice(best.model, context or best.context, best.fallback)
    known = (choice.context for choice in fitting if choice.model == model)
    return Choice(model, context or next(known, min(best.context, 16_384)))
