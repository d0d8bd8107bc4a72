"""What a proxied run shows once its agent has finished, failed or repeated itself."""

import pytest
from aiohttp import web

from agent_core.proxy import grouping, runs
from tests.agent_core.proxy.rig import BODY, REPLY, before_stub
from tui.cli.check import _ending

NAMED = "/run/job/v1/messages"
MARKED = [{"type": "text", "text": "A long text. " * 1000, "cache_control": {"type": "ephemeral"}}]


async def test_a_run_is_idle_soon_after_its_last_call_and_runs_again_at_the_next(tmp_path, monkeypatch):
    async with before_stub(tmp_path) as rig:
        await rig.post(path=NAMED)
        assert not (await rig.runs(1))[0].is_idle
        with monkeypatch.context() as patch:
            patch.setattr(runs, "IDLE_AFTER_ANSWER", 0)
            await rig.runs(until=lambda runs: runs[0].is_idle)
        await rig.post(path=NAMED)
        [run] = await rig.runs(2)
    assert (run.status, run.is_idle) == ("running", False)


async def test_an_error_shows_at_once_and_fails_the_run_unless_a_later_call_goes_through(tmp_path):
    statuses = iter([200, 400, 200, 529, 200])

    async def handler(request):
        status = next(statuses)
        return web.json_response(REPLY if status == 200 else {"error": {"message": "No."}}, status=status)

    async with before_stub(tmp_path, handler) as rig:
        for name in "aabbb":
            await rig.post(path=f"/run/{name}/v1/messages")
        died, recovered = await rig.runs(5)
        assert died.is_live and "HTTP 400 No." in died.notice and not recovered.notice
    async with before_stub(tmp_path) as rig:
        died, recovered = await rig.runs(5)
    assert (died.status, recovered.status) == ("failed", "closed") and "HTTP 400 No." in died.reason
    assert [_ending(run)[0] for run in (died, recovered)] == [False, True]  # what `check` makes of them


@pytest.mark.parametrize("marked", [{"system": MARKED}, {"messages": [{"role": "user", "content": MARKED}]}])
@pytest.mark.parametrize("second_reads", [True, False])
async def test_the_same_request_twice_is_held_against_the_first(tmp_path, marked, second_reads):
    async def handler(request):
        kind = "read" if second_reads and len(rig.received) == 2 else "creation"
        return web.json_response(REPLY | {"usage": REPLY["usage"] | {f"cache_{kind}_input_tokens": 3250}})

    async with before_stub(tmp_path, handler) as rig:
        for _ in range(2):
            await rig.post(BODY | marked)
        [call] = await rig.calls((await rig.runs(2))[-1])
    assert (call.miss and call.miss.cause) == (None if second_reads else "provider")


async def test_a_doubled_slash_does_not_take_a_call_past_the_record(tmp_path):
    async with before_stub(tmp_path) as rig:
        await rig.post(path="/v1//messages")
        [run] = await rig.runs(1)
    assert (run.calls, rig.received[0][0].raw_path) == (1, "/v1//messages")


async def test_a_billed_endpoint_that_is_not_counted_is_named_once(tmp_path):
    async with before_stub(tmp_path) as rig:
        for path in ("embeddings", "embeddings", "messages/count_tokens", "messages/batches", "audio/speech"):
            assert (await rig.post(path=f"/v1/{path}")).status == 200
    named = [line.split()[2] for line in rig.said if "uncounted" in line]
    assert named == ["/embeddings", "/batches", "/audio/speech"]


async def test_a_call_is_compared_with_few_of_the_system_prompts_under_its_name(tmp_path, monkeypatch):
    compared = []
    monkeypatch.setattr(grouping, "MOST_COMPARED", 3)
    monkeypatch.setattr(grouping, "same_instructions", lambda *pair: compared.append(pair))
    async with before_stub(tmp_path) as rig:
        for n in range(12):
            compared.clear()
            await rig.post(
                BODY | {"system": f"Rule {n}.", "messages": [{"role": "user", "content": str(n)}]}, NAMED
            )
    assert len(compared) == 3
