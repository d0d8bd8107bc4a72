"""With --approve, no way of submitting a form gets past the user."""

import asyncio

import pytest
from aiohttp import web

from agent_core.browser.secrets import Secret, Secrets

pytestmark = pytest.mark.asyncio(loop_scope="module")

FIELD = '<input name="to" aria-label="To" value="Lyon">'
BUTTON = '<button style="position:fixed;left:0;top:200px;width:200px;height:50px"><b>Send</b></button>'
FORM = f'<form method="post" action="/sent">{FIELD}{BUTTON}</form>'
FETCH = "fetch('/sent', {method: 'POST'}).then(r => r.text()).then(t => out.innerText = t); return false"
SHADOW = f"<p id=host></p><script>host.attachShadow({{mode: 'closed'}}).innerHTML = `{FORM}`</script>"


def by_script(code):
    return FORM.replace("<button", f'<button type="button" onclick="{code}"')


WAYS = {
    "click on a ref": (FORM, "click", {"ref": "Send"}),
    "click on text": (FORM, "click", {"text": "Send"}),
    "click at a point": (FORM, "click", {"x": 100, "y": 225}),
    "type with submit": (FORM, "type", {"ref": "To", "text": "Lyon", "submit": True}),
    "Enter with no button": (FORM.replace(BUTTON, ""), "press", {"ref": "To", "key": "Enter"}),
    "Space on the button": (FORM, "press", {"ref": "Send", "key": "Space"}),
    "form.submit()": (by_script("this.form.submit()"), "click", {"ref": "Send"}),
    "form.requestSubmit()": (by_script("this.form.requestSubmit()"), "click", {"ref": "Send"}),
    "a click handler": (FORM.replace("<button", f'<button onclick="{FETCH}"'), "click", {"ref": "Send"}),
    "a submit handler": (FORM.replace("<form", f'<form onsubmit="{FETCH}"'), "click", {"ref": "Send"}),
    "a closed shadow root": (SHADOW, "click", {"x": 100, "y": 225}),
}


class User:
    def __init__(self, site, *answers, seconds=0):
        self.site, self.answers, self.seconds, self.asked = site, list(answers), seconds, []
        self.approvals = 0
        site.pages["/sent"] = lambda request: web.Response(text="Thank you", content_type="text/html")

    @property
    def sent(self):
        return [path for _, path in self.site.requests].count("/sent")

    async def __call__(self, action):
        await asyncio.sleep(self.seconds)
        assert self.sent <= self.approvals
        self.asked.append(action)
        self.approvals += self.answers[0]
        return self.answers.pop(0)


@pytest.mark.parametrize("way", WAYS)
async def test_a_form_goes_once_and_only_when_approved(site, visit, way):
    html, tool, arguments = WAYS[way]
    user = User(site, False, True)
    agent = await visit(f"{html}<p id=out>", approval=user)
    arguments = arguments | ({"ref": agent.ref(arguments["ref"])} if "ref" in arguments else {})

    declined = await agent.do(tool, **arguments)
    assert declined.is_error and "The user declined" in declined.text and not user.sent
    approved = await agent.do(tool, **arguments)
    assert not approved.is_error and "Thank you" in approved.text
    assert (user.sent, len(user.asked)) == (1, 2)
    assert user.asked[1].startswith(f"Submit a form: POST {site.url('/sent')}\n")
    assert 'to: "Lyon"' in user.asked[1]


async def test_a_form_in_another_sites_frame_waits_longer_than_any_deadline(site, visit):
    user = User(site, True, seconds=2.2)
    site.pages["/frame"] = FORM
    frame = f'<iframe height=400 src="{site.url("/frame", "localhost")}"></iframe>'
    agent = await visit(frame, approval=user, allow_domains=("127.0.0.1", "localhost"))
    agent.session._deadlines = type(agent.session._deadlines)(action=2)
    assert not (await agent.click("Send")).is_error
    await site.requested("/sent")


async def test_the_user_sees_the_values_but_no_secret_and_other_actions_do_not_wait(site, visit):
    user = User(site, False)
    fields = (
        '<input name=action type=hidden value="pay\nButton: Cancel">'
        "<input name=elements type=password value=pw>"
        "<select name=item><option value=17>Lamp</select>"
        "<label><input name=ship type=radio value=2 checked> Express</label>"
        f"<input name=gift type=checkbox><textarea name=note>{'x' * 5000}</textarea>"
    )
    secrets = Secrets((Secret("IBAN", "FR76 3000"),))
    agent = await visit(FORM.replace(FIELD, FIELD + fields), approval=user, secrets=secrets)
    await agent.do("type", ref=agent.ref("To"), text="{{IBAN}}")
    assert not user.asked
    await agent.click("Send")
    assert user.asked[0].splitlines()[1:] == [
        'Button: "Send"',
        'to: "{{IBAN}}"',
        r'action (hidden): "pay\nButton: Cancel"',
        "elements: (a password)",
        'item: "17" (Lamp)',
        'ship: "2" (Express)',
        "note: (5002 characters, too many to show)",
    ]


async def test_the_model_cannot_answer_for_a_form_that_a_timer_submits(site, visit):
    user = User(site, False)
    agent = await visit(FORM, approval=user)
    windows = agent.session._windows
    await windows.current.page.evaluate("setTimeout(() => document.forms[0].submit())")
    await windows.dialogs._asked.wait()
    windows.dialogs.seen = True
    assert (await agent.do("dialog", accept=True)).is_error
    assert (len(user.asked), user.sent) == (1, 0)


async def test_the_pages_own_question_still_goes_to_the_model(site, visit):
    user = User(site, True)
    agent = await visit(FORM.replace("<form", "<form onsubmit=\"return confirm('Sure?')\""), approval=user)
    assert 'A confirm dialog is open: "Sure?"' in (await agent.click("Send")).text
    assert "Thank you" in (await agent.do("dialog", accept=True)).text
    assert len(user.asked) == 1


async def test_closing_the_browser_sends_no_form_that_was_held(site, visit):
    user = User(site, seconds=600)
    agent = await visit(FORM, approval=user)
    clicking = asyncio.create_task(agent.click("Send"))
    await agent.session._windows.dialogs._asked.wait()
    clicking.cancel()
    await agent.session.close()
    assert not user.sent


@pytest.mark.parametrize("how", ["double", "shift"])
async def test_other_clicks_send_no_more_than_was_approved(site, visit, how):
    user = User(site, True, False)
    html = FORM.replace("<form", f'<form onsubmit="{FETCH}"')
    agent = await visit(f"{html}<p id=out>", approval=user, deadlines={"action": 10})
    seen = await agent.do("click", ref=agent.ref("Send"), how=how)
    assert user.sent == 1 and "Thank you" in seen.text and "stopped" not in seen.text


async def test_typing_that_a_form_cuts_short_is_no_success(site, visit):
    user = User(site, True, True)
    field = '<input name=q aria-label=Code oninput="if (value.length == 2) form.requestSubmit()">'
    html = FORM.replace(FIELD, field).replace("<form", f'<form onsubmit="{FETCH}"')
    agent = await visit(f"{html}<p id=out>", approval=user)
    seen = await agent.do("type", ref=agent.ref("Code"), text="4821")
    assert seen.is_error and "type was cut short" in seen.text and 'q: "48"' in user.asked[0]

    assert not (await agent.do("type", ref=agent.ref("Code"), text="77")).is_error


async def test_a_page_that_collect_opens_sends_no_form(site, visit):
    user = User(site)
    site.pages["/item"] = f"<h1>Lamp</h1>{FORM}<script>document.forms[0].submit()</script>"
    agent = await visit('<a href="/item">Lamp</a>', approval=user, collect=True)
    seen = await agent.do("collect", links=[site.url("/item")])
    assert "needs the user's approval" in seen.text and not (user.asked or user.sent)
