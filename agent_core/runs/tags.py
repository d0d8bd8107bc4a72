"""Tags: the user's own labels on a run, by which it is found and its cost is rolled up."""

import re
from collections.abc import Iterable, Mapping

from agent_core.errors import SetupError

MOST_TAGS = 20
KEY_CHARS = 64
VALUE_CHARS = 200
_KEY = re.compile(rf"[\w./-]{{1,{KEY_CHARS}}}")

Tags = dict[str, str]


def parse_tags(pairs: Iterable[str]) -> Tags:
    """From texts such as `team=ops`."""
    tags: Tags = {}
    for pair in pairs:
        key, sign, value = (part.strip() for part in pair.partition("="))
        if not sign:
            raise SetupError(f"a tag is KEY=VALUE, such as team=ops, not {pair!r:.80}")
        if tags.setdefault(key, value) != value:
            raise SetupError(f"the tag {key!r:.80} is given two values, and a run takes one")
    return checked_tags(tags)


def checked_tags(tags: Mapping[str, str]) -> Tags:
    if not isinstance(tags, Mapping):
        raise SetupError(f"tags are a dict, such as {{'team': 'ops'}}, not {tags!r:.80}")
    if len(tags) > MOST_TAGS:
        raise SetupError(f"a run takes at most {MOST_TAGS} tags, not {len(tags):,}")
    for key, value in tags.items():
        check_key(key)
        if not (isinstance(value, str) and value.strip() and value.isprintable()) or len(value) > VALUE_CHARS:
            raise SetupError(
                f"the tag {key!r} needs a value of 1 to {VALUE_CHARS} printable characters, not {value!r:.80}"
            )
    return dict(tags)


def check_key(key: str) -> None:
    if not (isinstance(key, str) and _KEY.fullmatch(key)):
        raise SetupError(f"a tag's key is 1 to {KEY_CHARS} letters, digits or _ . / -, not {key!r:.80}")
