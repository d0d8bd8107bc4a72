"""Noticing a server that cuts a prompt to its window without an error, as Ollama does."""

from agent_core.analysis.misses import Sent

MOST_CHARS_PER_TOKEN = 6  # plain English takes under five, and anything else fewer
LEAST_TOKENS = 300  # a smaller shortfall may be the chat template's doing
USUAL_WINDOWS = (2048, 4096, 8192, 16384, 32768)


def warning(sent: Sent) -> str:
    return (
        f"the server counted only {sent.tokens.prompt:,} tokens in a prompt of about {sent.prompt.tokens:,}, "
        "so it may be cutting prompts short: raise its window (OLLAMA_CONTEXT_LENGTH for Ollama), or give "
        "the model's `window` in the config"
    )


def is_truncated(sent: Sent, previous: Sent | None) -> bool:
    counted, least = sent.tokens.prompt, _least_tokens(sent)
    fills_window = counted < sent.prompt.tokens and any(0 <= size - counted <= 1 for size in USUAL_WINDOWS)
    if fills_window or counted < least - LEAST_TOKENS:
        return True
    if previous is None or sent.prompt.shared_blocks(previous.prompt) < len(previous.prompt.blocks):
        return False
    # Text was only added, so the count must have grown with it.
    return counted - previous.tokens.prompt < (least - _least_tokens(previous)) / 2 - LEAST_TOKENS


def _least_tokens(sent: Sent) -> float:
    return (
        sum(len(block.text) for block in sent.prompt.blocks if block.kind != "image") / MOST_CHARS_PER_TOKEN
    )
