import gzip
import json

import pytest

from agent_core.proxy.recording import Recording
from tests.agent_core.proxy.rig import BODY, KEY, before_stub


@pytest.fixture(autouse=True)
def halving_the_output(monkeypatch):
    enter = Recording._enter

    def edited(self, placed):
        placed.outgoing.change(lambda body: body | {"max_tokens": 50})
        return enter(self, placed)

    monkeypatch.setattr(Recording, "_enter", edited)


@pytest.mark.parametrize("text", [f"My key is {KEY}.", "Grüße", "Half a pair: \ud83d"])
async def test_a_changed_body_is_built_from_the_real_one_and_recorded_without_keys(tmp_path, text):
    body = BODY | {"messages": [{"role": "user", "content": text}]}
    if KEY in text:
        body["mcp_servers"] = [{"name": "docs", "authorization_token": "mcp-secret"}]
    async with before_stub(tmp_path) as rig:
        headers = {"x-api-key": KEY, "content-encoding": "gzip"}
        await rig.post(gzip.compress(json.dumps(body).encode()), headers=headers)
        [(request, sent)] = rig.received
        assert json.loads(sent) == body | {"max_tokens": 50}
        assert "content-encoding" not in request.headers and request.content_length == len(sent)
        [call] = await rig.calls((await rig.runs(1))[0])
        assert (await rig.document(call.request))["max_tokens"] == 50
        stored = await rig.all_stored()
        assert KEY.encode() not in stored and b"mcp-secret" not in stored


@pytest.mark.parametrize(
    ("limit", "headers"),
    [(50, {}), (100, {"content-digest": "sha-256=:x:"}), (100, {"authorization": "AWS4-HMAC-SHA256 x"})],
)
async def test_a_body_that_is_unchanged_or_signed_goes_byte_for_byte(tmp_path, limit, headers):
    raw = json.dumps(BODY | {"max_tokens": limit}, indent=3).encode()
    async with before_stub(tmp_path) as rig:
        await rig.post(raw, headers=headers)
        assert rig.received[0][1] == raw
