"""Host rules and secrets in a real browser. Every address here is this test's own loopback site."""

import html
import json

import pytest

from agent_core.browser.secrets import Secret, Secrets

pytestmark = pytest.mark.asyncio(loop_scope="module")

VALUE = 'p@ss "w/rd"&é<1>'


@pytest.mark.parametrize(
    ("other", "options", "reason"),
    [
        ("127.0.0.2", {"allow_domains": ("127.0.0.1",)}, "outside the allowed domains"),
        ("inside.localhost", {}, "private address"),
    ],
)
async def test_no_route_leads_to_a_forbidden_host(visit, site, other, options, reason):
    away = site.url("/away", other)
    site.redirect("/hop", "/hop2")
    site.redirect("/hop2", away)
    agent = await visit(
        f"""<a href=/hop>Redirect</a> <a href=/hop target=_blank>Popup</a>
        <iframe src=/hop></iframe><img src="{away}"><script>
        fetch("/hop"); new WebSocket("{away.replace("http", "ws")}");
        new Worker(URL.createObjectURL(new Blob(['fetch("{away}")'])))</script>""",
        **options,
    )
    assert "frame that is blocked" in agent.page
    seen = await agent.do("navigate", url=away)
    assert seen.is_error and reason in seen.text
    for link in ("Redirect", "Popup"):
        seen = await agent.click(link)
        assert seen.is_error and reason in seen.text
        assert not (await agent.do("back")).is_error
    assert site.hosts() == {"127.0.0.1"}


async def test_a_run_with_no_start_url_opens_nothing_private(visit, site):
    agent = await visit("Private", start_url=None)
    assert agent.first.url == "about:blank" and not agent.first.is_error
    for host in ("127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"):
        assert (await agent.do("navigate", url=site.url("/", host))).is_error
    assert not site.requests


async def test_only_web_addresses_open(visit, tmp_path):
    (file := tmp_path / "note.txt").write_text("on disk")
    agent = await visit(f"Home <a href={file.as_uri()}>File</a>")
    for url in (
        file.as_uri(),
        "chrome://version",
        "javascript:1",
        "data:text/html,x",
        f"view-source:{agent.first.url}",
    ):
        seen = await agent.do("navigate", url=url)
        assert seen.is_error and "only full http" in seen.text
    assert "on disk" not in (await agent.click("File")).full_text


async def test_an_echoed_secret_comes_back_masked_everywhere(visit, site):
    received = []

    def echo(request):
        received.append(value := request.query["q"])
        return f"""<title>{html.escape(value)}</title><p>Hello {html.escape(value)}
            <pre>{html.escape(json.dumps(value))}</pre><script>const v = {json.dumps(value)};
            alert('x'.repeat(295) + v); localStorage.v = v; localStorage.ok = 1;
            document.cookie = 'v=' + encodeURIComponent(v)</script>"""

    site.pages["/echo"] = echo
    agent = await visit("<form action=/echo><input name=q></form>", secrets=Secrets((Secret("KEY", VALUE),)))
    typed = await agent.do("type", ref="e1", text="{{KEY}}")
    echoed = await agent.do("type", ref="e1", text="{{KEY}}", submit=True)
    checkpoint = await agent.session.checkpoint()
    assert received == [VALUE]
    assert 'value="{{KEY}}"' in typed.text and "Hello {{KEY}}" in echoed.text
    assert (echoed.title, echoed.url) == ("{{KEY}}", site.url("/echo?q={{KEY}}"))
    assert checkpoint["origins"][0]["localStorage"] == [{"name": "ok", "value": "1"}]
    assert "No line" in (await agent.do("read", find="p@ss")).text
    assert (await agent.do("hover", text="Hello p@s")).is_error
    everything = repr([typed, echoed, checkpoint])
    assert "p@s" not in everything and "p%40" not in everything


async def test_a_secret_that_is_cut_or_edited_in_its_field_stays_hidden(visit):
    agent = await visit("<input maxlength=9>", secrets=Secrets((Secret("KEY", VALUE),)))
    assert 'value="{{KEY}}"' in (await agent.do("type", ref="e1", text="{{KEY}}")).text
    assert 'value="{{KEY}}"' in (await agent.do("press", key="Backspace")).full_text
    assert 'value="plain"' in (await agent.do("type", ref="e1", text="plain")).text


async def test_a_screenshot_shows_dots_for_a_typed_secret(visit):
    secrets = Secrets((Secret("ONE", "first-value"), Secret("TWO", "OTHER-WORDS")))
    agent = await visit("<input style='caret-color:transparent'>", secrets=secrets, screenshots="every-step")
    one, two = [(await agent.do("type", ref="e1", text=text)).screenshot for text in ("{{ONE}}", "{{TWO}}")]
    assert one == two != agent.first.screenshot


async def test_a_bound_secret_is_typed_only_on_its_domain(visit, site):
    site.pages["/frame"] = "<input aria-label=Inner>"
    agent = await visit(
        f'<input aria-label=Outer><iframe src="{site.url("/frame", "127.0.0.2")}"></iframe>',
        secrets=Secrets((Secret("KEY", VALUE, ("127.0.0.1",)),)),
        allow_domains=("127.0.0.1", "127.0.0.2"),
    )
    refused = await agent.do("type", ref=agent.ref("Inner"), text="{{KEY}}")
    assert refused.is_error and "only on 127.0.0.1" in refused.text and "value=" not in refused.text
    assert not (await agent.do("type", ref=agent.ref("Outer"), text="{{KEY}}")).is_error
