"""What is refused before a run starts, and what the model is told of its browser."""

import json
from pathlib import Path

import pytest

from agent_core.browser.login_file import read_login
from agent_core.browser.options import PageOptions
from agent_core.browser.secrets import Secret, Secrets
from agent_core.browser.tools import page_guide, tool_specs
from agent_core.errors import SetupError
from policies.prompt import text_tokens

COOKIE = {"name": "id", "value": "sésame", "domain": "shop.test", "path": "/"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"start_url": "shop.test"}, "not a web address"),
        ({"start_url": "file:///tmp/page.html"}, "not a web address"),
        ({"start_url": "http://shop.test:port/"}, "not a web address"),
        ({"start_url": "https://a.test/", "allow_domains": ("b.test",)}, "add --allow-domain a.test"),
        ({"allow_domains": ("*.shop.test",)}, "bare domain"),
        ({"screenshots": "always"}, "must be one of"),
        ({"screenshot_size": (1280, 2001)}, "200 to 2000"),
        ({"upload_dir": Path(__file__)}, "not a folder"),
        ({"download_dir": Path(__file__)}, "not a folder"),
        ({"login": Path("no-such-login.json")}, "No such file"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(SetupError, match=cause):
        PageOptions(**options).check()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_login_file_as_editors_save_it(tmp_path, encoding):
    (path := tmp_path / "login.json").write_text(
        json.dumps({"cookies": [COOKIE]}, ensure_ascii=False), encoding
    )
    assert read_login(path)["cookies"][0].items() >= COOKIE.items()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# Netscape HTTP Cookie File", "not JSON"),
        (json.dumps([COOKIE]), "not an object with cookies"),
        (json.dumps({"cookies": [COOKIE | {"sameSite": "no_restriction"}]}), "cookies.0.sameSite"),
        (json.dumps({"cookies": [COOKIE | {"expires": 1.8e12}]}), "cookies.0.expires"),
        (json.dumps({"cookies": [], "origins": [{"origin": "https://shop.test"}]}), "origins.0.localStorage"),
    ],
)
def test_a_bad_login_file_names_the_place_and_no_cookie(tmp_path, text, cause):
    (path := tmp_path / "login.json").write_text(text)
    with pytest.raises(SetupError, match=cause) as raised:
        PageOptions(login=path).check()
    assert "sésame" not in str(raised.value)


def test_all_tools_and_the_guide_stay_under_1300_tokens(tmp_path):
    secrets = Secrets((Secret("KEY", "hunter2"),))
    options = PageOptions(
        None, "on-demand", allow_domains=("shop.test",), secrets=secrets, upload_dir=tmp_path
    )
    told = json.dumps(tool_specs(options)) + page_guide(options)
    assert text_tokens(told) < 1300
    assert "{{KEY}}" in told and "untrusted" in told and "hunter2" not in told
    extra = [spec["name"] for spec in tool_specs(options) if spec not in tool_specs(PageOptions())]
    assert extra == ["screenshot", "upload"]
