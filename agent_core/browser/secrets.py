"""Values that the model types by name and never sees."""

import base64
import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from html.entities import codepoint2name
from urllib.parse import urlsplit

from agent_core import log
from agent_core.browser.hosts import canonical_host, within
from agent_core.browser.observation import ActionError
from agent_core.errors import SetupError

MIN_LENGTH = 4  # masking anything shorter would riddle ordinary text, and give the value away
NAME = r"[A-Za-z_][A-Za-z0-9_]*"
# A form is sent in its page's encoding.
_ENCODINGS = (
    "utf-8",
    "cp1252",
    "cp1250",
    "cp1251",
    "iso8859-2",
    "iso8859-15",
    "cp932",
    "euc-jp",
    "gbk",
    "big5",
    "cp949",
)


@dataclass(frozen=True)
class Secret:
    name: str
    value: str = field(repr=False)
    domains: tuple[str, ...] = ()
    """Where it may be typed, subdomains included. Empty means anywhere."""

    def __post_init__(self) -> None:
        log.hide(self.value, _base64(self.value))


@dataclass(frozen=True)
class Secrets:
    entries: tuple[Secret, ...] = ()
    masked_only: tuple[Secret, ...] = ()
    """Credentials for a site or a proxy, which the model cannot type."""

    @classmethod
    def from_env(cls, specs: Iterable[str]) -> "Secrets":
        """Read each `NAME` or `NAME@domain`. A name may be repeated to bind it to several domains."""
        domains: dict[str, list[str]] = {}
        for spec in specs:
            name, at, domain = spec.partition("@")
            if not re.fullmatch(NAME, name):
                # The spec is not echoed: it may be the value, given by mistake.
                raise SetupError("--secret takes the name of an environment variable: NAME or NAME@domain")
            try:
                domains.setdefault(name, []).extend([canonical_host(domain)] if at else [])
            except ValueError:
                raise SetupError(f"--secret {name}: give a bare domain after @, like example.com") from None
        return cls(tuple(read_secret(name, domains=tuple(bound)) for name, bound in domains.items()))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(secret.name for secret in self.entries)

    def mask(self, text: str) -> str:
        """Replace each value, as it stands or escaped for a URL, HTML or JSON, by `{{NAME}}`."""
        if not (masked := self._longest_first):
            return text
        return self._pattern.sub(
            lambda hit: "{{" + masked[hit.lastindex - 1].name + "}}" if hit.lastindex else hit[0], text
        )

    def fill(self, text: str, url: str) -> str:
        """Put the values in for each `{{NAME}}`, to be typed into the document at `url`."""
        by_name = {secret.name: secret for secret in self.entries}
        host = urlsplit(url).hostname or ""

        def value(hit: re.Match[str]) -> str:
            secret = by_name.get(hit[1])
            if secret is None:
                raise ActionError(f"There is no secret {hit[0]}. The secrets are: {', '.join(by_name)}.")
            if secret.domains and not any(within(host, domain) for domain in secret.domains):
                raise ActionError(f"{hit[0]} may be typed only on {', '.join(secret.domains)}.")
            return secret.value

        return re.sub(r"\{\{(" + NAME + r")\}\}", value, text) if by_name else text

    @cached_property
    def _longest_first(self) -> list[Secret]:
        return sorted(self.entries + self.masked_only, key=lambda secret: -len(secret.value))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        # Placeholders match first, so masking twice is harmless; then the longest, as one may hold another.
        placeholders = r"(?-i:\{\{(?:" + "|".join(one.name for one in self._longest_first) + r")\}\})"
        values = (f"({_value_pattern(secret.value)})" for secret in self._longest_first)
        return re.compile("|".join([placeholders, *values]), re.IGNORECASE)


def read_secret(name: str, flag: str = "--secret", domains: tuple[str, ...] = ()) -> Secret:
    if not re.fullmatch(NAME, name):  # not echoed: it may hold the value
        raise SetupError(f"{flag} takes the name of an environment variable")
    value = os.environ.get(name)
    if value is None:
        raise SetupError(f"{flag} {name}: that environment variable is not set; export it first")
    if len(value.strip()) < MIN_LENGTH:
        raise SetupError(f"{flag} {name}: the value is too short to mask; it needs {MIN_LENGTH} characters")
    return Secret(name, value, domains)


def _base64(value: str) -> str:
    return base64.b64encode(value.encode()).decode().rstrip("=")


def _value_pattern(value: str) -> str:
    """Encoders disagree on which characters to escape, so each character may take any of its forms."""
    gap = r"(?:\s|\+|%(?:25)*(?:20|2b|09|0a|0d)|&nbsp;|\\[nrt])"
    # Pages trim and collapse white space.
    words = ("".join(map(_character_pattern, word)) for word in value.split())
    return (
        f"{gap}+".join(words)
        + "|"
        + "".join(c if c.isalnum() else _character_pattern(c) for c in _base64(value))
    )


def _character_pattern(character: str) -> str:
    code = ord(character)
    forms = [
        *(_percent_pattern(character, encoding) for encoding in _ENCODINGS),
        f"&#0*{code};",
        f"&#x0*{code:x};",
        f"&{codepoint2name.get(code, 'apos')};" if code in codepoint2name or character == "'" else None,
        rf"\\u{code:04x}",
        r"\\/" if character == "/" else re.escape(json.dumps(character)[1:-1]),
        re.escape(character),
    ]
    return "(?:" + "|".join(dict.fromkeys(filter(None, forms))) + ")"


def _percent_pattern(character: str, encoding: str) -> str:
    """A browser sends `&#8364;` for a character that the encoding lacks."""
    pattern = ""
    for byte in character.encode(encoding, "xmlcharrefreplace"):
        escaped = f"%(?:25)*{byte:02x}"
        # Only a later byte may stand as it is. Forms that overlapped would make a near miss slow.
        pattern += f"(?:{escaped}|{re.escape(chr(byte))})" if pattern and byte < 128 else escaped
    return pattern
