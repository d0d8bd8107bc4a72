"""Recorded calls with a request of the test's own."""

from decimal import Decimal

from storage.records import Call, Tokens

SYSTEM = "Follow the rules. " * 222  # each is about 1,000 tokens
PAGE = "A line of the page.\n" * 200


def said(role, text):
    return {"role": role, "content": text}


def conversation(system, *texts):
    """A Messages request with a cache marker on its system prompt and on its last message."""

    def marked(text):
        return [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]

    contents = [*texts[:-1], marked(texts[-1])]
    messages = [said(("user", "assistant")[place % 2], text) for place, text in enumerate(contents)]
    return {"model": "claude", "system": marked(system), "messages": messages}


def add_prompt(writer, run, body, counters, *, api="messages", response=None, state="done", **fields):
    """`counters` are the tokens uncached, read and written."""
    run.calls += 1
    packer, tokens = writer.packer(run.id), Tokens(*counters, cache_reported=True)
    call = Call(run.id, run.calls, 0, state=state, tokens=tokens, cost=Decimal(0), **fields)
    call.request = packer.put(body)
    call.detail = None if state == "pending" else packer.put({"api": api, "response": response or {}})
    writer.save(call)
    writer.save(run)
    return call
