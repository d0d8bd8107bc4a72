"""Reasoning that a server leaves in the text of a reply, between <think> tags."""

import re

# A tag in quotes, or one that a sentence speaks of, is part of the answer.
_ANY_TAG = r"(?:</?think(?:ing)?>|\[/?THINK\])"
_MENTION = rf"""([`'"]){_ANY_TAG}\1|{_ANY_TAG} (?:tags?\b|blocks?\b|tokens?\b|(?:and|or) {_ANY_TAG})"""
_TAG = re.compile(rf"{_MENTION}|(?P<tag>{_ANY_TAG})")


def without_reasoning(text: str) -> str:
    """Either tag may be missing: a template can supply the first, and the output limit cut the second."""
    kept, start, is_reasoning = "", 0, False
    for tag in _TAG.finditer(text):
        if not tag["tag"]:
            continue
        is_closing = "/" in tag[0]
        if not is_reasoning:
            kept = "" if is_closing else kept + text[start : tag.start()]
        start, is_reasoning = tag.end(), not is_closing
    if not start:
        return text
    return (kept if is_reasoning else kept + text[start:]).strip()
