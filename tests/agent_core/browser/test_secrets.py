import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest

from agent_core.browser.observation import ActionError
from agent_core.browser.secrets import Secret, Secrets
from agent_core.errors import SetupError

VALUE = "p@ss w/rd+&\"é'<🔑>%"
SECRETS = Secrets((Secret("KEY", VALUE),))


@pytest.mark.parametrize(
    "form",
    [
        VALUE,
        VALUE.upper(),
        quote(VALUE),
        quote_plus(VALUE),
        quote(quote_plus(VALUE)),
        quote_plus(VALUE, encoding="cp1252", errors="xmlcharrefreplace"),
        quote_plus(VALUE, encoding="gbk", errors="xmlcharrefreplace"),
        html.escape(VALUE),
        json.dumps(VALUE)[1:-1],
        base64.b64encode(VALUE.encode()).decode().rstrip("="),
    ],
)
def test_every_usual_encoding_is_masked(form):
    assert SECRETS.mask(f"a={form};") == "a={{KEY}};"


def test_the_longer_of_two_overlapping_values_wins_and_masking_twice_is_harmless():
    secrets = Secrets((Secret("USER", "user"), Secret("MAIL", "user@shop.test")))
    assert secrets.mask(secrets.mask("user@shop.test user")) == "{{MAIL}} {{USER}}"


def test_a_secret_may_be_bound_to_several_domains(monkeypatch):
    monkeypatch.setenv("KEY", VALUE)
    secrets = Secrets.from_env(["KEY@shop.test", "KEY@Login.test"])
    assert VALUE not in repr(secrets)
    for url in ("https://www.shop.test/", "https://login.test/"):
        assert secrets.fill("x{{KEY}}", url) == f"x{VALUE}"
    for url in ("https://myshop.test/", "https://shop.test@other.test/", "about:blank"):
        with pytest.raises(ActionError, match="only on"):
            secrets.fill("{{KEY}}", url)
    with pytest.raises(ActionError, match="The secrets are: KEY"):
        secrets.fill("{{PATH}}", "https://shop.test/")


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("KEY=hunter2", "name of an environment variable"),
        ("UNSET_KEY", "not set"),
        ("KEY", "too short"),
        ("KEY@https://shop.test", "bare domain"),
        ("KEY@", "bare domain"),
    ],
)
def test_a_bad_flag_names_its_cause_and_no_value(monkeypatch, spec, cause):
    monkeypatch.setenv("KEY", "zq1")
    with pytest.raises(SetupError, match=cause) as raised:
        Secrets.from_env([spec])
    assert "hunter2" not in str(raised.value) and "zq1" not in str(raised.value)
