"""The command itself, under the SDK's client, on runs that the agent really made."""

import json
import os
import sys
from base64 import b64decode

from mcp import Client, StdioServerParameters

from tests.support.mcp_client import ask, call, pages, refusal, whole_text
from tests.support.paper import picture
from tests.support.records import save_study
from tests.support.rig import SOL, walk
from tui.mcp.replies import SIMULATED_NOTE


async def test_an_agent_can_trace_a_bill_to_the_edit_that_caused_it(rig, paper, pytestconfig):
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "tui.cli", "mcp", "--db", str(rig.path)],
        env={name: os.environ[name] for name in ("CACHEWATCH_CONFIG", "CACHEWATCH_LOG")},
        cwd=pytestconfig.rootpath,
    )
    async with Client(server) as client:
        assert f"there is no database file at {rig.path}" in await refusal(client, "list_runs")
        assert not rig.path.exists()

        await rig.serve(walk(8))
        pruning = await rig.run(SOL, policy="history-only")
        await rig.serve(walk(8))
        keeping = await rig.run(SOL, policy="keep-all")
        save_study(rig.writer)
        await rig.writer.flush()
        revision = await rig.database.rows("SELECT * FROM clock")
        used = {}

        async def use(tool, **arguments):
            used[tool] = await ask(client, tool, **arguments)
            return used[tool]

        [listed] = (await use("list_runs", search="policy:history status:answered"))["runs"]
        assert (listed["id"], listed["cost_usd"]) == (pruning.id, float(pruning.cost))
        run = await use("get_run", run=pruning.id[:6])
        assert run["untrusted"]["answer"] == "42"
        assert run["advice"][0]["problem"] == "one screenshot is removed each call"
        dear = (await use("compare_runs", runs=[keeping.id, pruning.id]))["runs"][1]
        assert (dear["cost_ratio"], dear["caveats"]) == (float(pruning.cost / keeping.cost), [])

        misses = await use("list_misses", run=pruning.id)
        assert dear["misses"] == {"pruned": misses["total"]}
        miss = misses["misses"][-1]
        place = {"run": pruning.id, "path": miss["where"]}
        assert (
            "base64 left out"
            in (await use("get_request", **place, call=miss["call"] - 1))["untrusted"]["text"]
        )
        assert "base64" not in await whole_text(client, "get_request", **place, call=miss["call"])
        sent = json.loads(await whole_text(client, "get_request", run=pruning.id, call=8))
        assert sent["tools"] == (await rig.requests(pruning))[-1]["tools"]

        await use("list_calls", run=pruning.id)
        calls = [
            one
            for page in await pages(client, "list_calls", run=pruning.id, limit=3)
            for one in page["calls"]
        ]
        assert [one["n"] for one in calls] == list(range(1, 9))
        assert "prune" in [event["kind"] for event in (await use("list_events", run=pruning.id))["events"]]
        assert "fact 2" in (await use("get_call", run=pruning.id, call=2))["untrusted"]["actions"][0]["text"]
        assert "fact 0" in (await use("get_text", run=pruning.id, part="page", call=0))["untrusted"]["text"]
        assert (await use("get_screenshot", run=pruning.id))["call"] == 7
        image = (await call(client, "get_screenshot", run=pruning.id, call=3)).content[1]
        assert (image.mime_type, b64decode(image.data)) == ("image/jpeg", picture(3).jpeg)
        assert (await use("what_if", run=pruning.id))["policies"]["keep-all"]["cost_usd"] < listed["cost_usd"]
        assert "nonsense" in await refusal(client, "what_if", run=pruning.id, model="nonsense")
        spent = await use("get_spend", search=pruning.id, simulated=True)
        assert spent["total"]["cost_usd"] == spent["groups"][0]["cost_usd"] == listed["cost_usd"]
        assert (await use("get_table", run=pruning.id))["table_rows"] == 0
        assert (await use("list_studies"))["total"] == 1
        assert (await use("get_study", study="study1"))["finished"] == 4

        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools} == used.keys()
        assert all(tool.annotations.read_only_hint for tool in tools)
        assert all(SIMULATED_NOTE in found["notes"] for found in used.values())
        assert pruning.checkpoint not in json.dumps(used)
        assert await rig.database.rows("SELECT * FROM clock") == revision
