"""Credentials for sites that ask for HTTP authentication."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from agent_core.browser.hosts import web_host, web_port
from agent_core.browser.secrets import MIN_LENGTH, NAME, Secret
from agent_core.browser.upstream_proxy import authority
from agent_core.errors import SetupError


@dataclass(frozen=True)
class HttpAuth:
    name: str
    origin: str
    """The scheme, host and port that alone get the credentials."""
    credentials: str = field(repr=False)
    """`user:password`."""


def read_http_auth(specs: Iterable[str], start_url: str | None) -> tuple[HttpAuth, ...]:
    """Read each `NAME` or `NAME@site`."""
    found: list[HttpAuth] = []
    for spec in specs:
        name, at, site = spec.partition("@")
        if not re.fullmatch(NAME, name):
            # The spec is not echoed: it may be the value, given by mistake.
            raise SetupError("--http-auth takes the name of an environment variable: NAME or NAME@host")
        try:
            origins = _origins(site, start_url) if at else {_origin(start_url or "")}
        except ValueError:
            raise SetupError(
                f"--http-auth {name}: say which site it is for, as in {name}@intranet.example, or give --url"
            ) from None
        found += [HttpAuth(name, origin, _credentials(name)) for origin in sorted(origins)]
    return tuple(found)


def secrets_in(name: str, credentials: str) -> list[Secret]:
    """What to mask: the pair, whose Base64 is the header, and the password, or a token given as the user."""
    user, _, password = credentials.partition(":")
    return [Secret(name, text) for text in (credentials, password or user) if len(text.strip()) >= MIN_LENGTH]


def _credentials(name: str) -> str:
    value = os.environ.get(name)
    if value is None:
        raise SetupError(f"--http-auth {name}: that environment variable is not set; export it first")
    user, colon, password = value.partition(":")
    if not colon or not value.isprintable():
        raise SetupError(f"--http-auth {name}: the variable must hold user:password, on one line")
    if len((password or user).strip()) < MIN_LENGTH:
        raise SetupError(
            f"--http-auth {name}: the password is too short to mask; it needs {MIN_LENGTH} characters"
        )
    return value


def _origins(site: str, start_url: str | None) -> set[str]:
    """A bare host means https, so that a password goes in the clear only where the user wrote http."""
    if "://" in site:
        return {_origin(site)}
    url = f"https://{site}"
    if (
        start_url
        and web_host(start_url) == web_host(url)
        and urlsplit(url).port in (None, web_port(start_url))
    ):
        return {_origin(url), _origin(start_url)}
    return {_origin(url)}


def _origin(url: str) -> str:
    scheme = urlsplit(url).scheme
    address = authority(web_host(url), web_port(url))
    return f"{scheme}://{address.removesuffix(':443' if scheme == 'https' else ':80')}"
