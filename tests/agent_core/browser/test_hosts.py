"""Host rules against a mock resolver. Nothing here opens a connection."""

import socket

import pytest

from agent_core.browser import hosts
from agent_core.browser.hosts import Blocked, HostRules, is_public


@pytest.fixture
def dns(monkeypatch):
    table = {}

    async def resolve(host):
        if host not in table:
            raise socket.gaierror
        return table[host]

    monkeypatch.setattr(hosts, "resolve", resolve)
    monkeypatch.setattr(hosts, "is_public", lambda address: address == "public")
    return table


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.9", "192.168.1.9", "169.254.7.7", "100.64.0.9", "0.0.0.0"),
        *("224.0.0.9", "::1", "fe80::9", "fd00::9", "::ffff:10.1.2.3", "64:ff9b::a01:203", "2002:a01:203::"),
    ],
)
def test_private_link_local_and_wrapped_addresses_are_not_public(address):
    assert not is_public(address)


def test_ordinary_addresses_are_public():
    assert all(map(is_public, ["11.22.33.44", "2a00::9", "64:ff9b::b16:212c"]))


async def test_the_allow_list_covers_subdomains_and_no_lookalike(dns):
    dns |= {"shop.test": ["public"], "www.shop.test": ["public"]}
    rules = HostRules(None, ["Shop.test"])
    for url in ("https://shop.test/", "http://WWW.shop.test.:8080/"):
        assert await rules.refusal(url) is None
    for host in ("myshop.test", "shop.test.other.test", "shop.test@other.test"):
        assert "outside the allowed" in await rules.refusal(f"https://{host}/")
    assert "only full http" in await rules.refusal("https://other.test\\@shop.test/")
    assert "no host called" in await rules.refusal("https://typo.shop.test/")


async def test_a_private_address_needs_its_own_host_named(dns):
    dns |= {"corp.test": ["private"], "wiki.corp.test": ["private"], "mixed.test": ["public", "private"]}
    for rules in (HostRules("http://corp.test/", []), HostRules(None, ["corp.test"])):
        assert await rules.addresses("corp.test", 443) == ["private"]
        assert "private address" in await rules.refusal("http://wiki.corp.test/")
    assert "private address" in await HostRules(None, []).refusal("http://mixed.test/")


async def test_a_named_public_host_cannot_turn_private(dns):
    dns["shop.test"] = ["public"]
    rules = HostRules("https://shop.test/", [])
    await rules.addresses("shop.test", 443)
    dns["shop.test"] = ["private"]
    with pytest.raises(Blocked):
        await rules.addresses("shop.test", 443)
