"""Runs share the cached system prompt and tools, unless they are being compared."""

import json

import pytest

from agent_core.agent.setup import prepare
from agent_core.config.settings import load_config
from agent_core.runs.spec import Capacity
from tests.support.rig import ALL_APIS, FINISH, SOL

pytestmark = pytest.mark.usefixtures("paper")


async def names_itself(rig, run):
    return run.id in json.dumps(await rig.requests(run))


@pytest.mark.parametrize("model", ALL_APIS)
async def test_a_run_reads_what_the_one_before_cached(rig, model):
    await rig.serve([FINISH])
    first, second = await rig.run(model), await rig.run(model)
    assert first.tokens.cache_read == 0
    assert second.tokens.cache_read > 1000
    assert not await names_itself(rig, second)


@pytest.mark.parametrize("model", ALL_APIS)
async def test_policies_side_by_side_read_nothing_of_each_other(rig, model):
    await rig.serve([FINISH])
    specs = [rig.spec(model, policy=policy) for policy in ("keep-all", "batch-3:1")]
    for started in await rig.start_all(specs, Capacity(concurrency=1)):
        run = await rig.ended(started)
        assert run.tokens.cache_read == 0
        assert await names_itself(rig, run)


async def test_a_run_of_a_study_has_its_own_cache(rig):
    await rig.serve([FINISH])
    await rig.run(SOL)
    run = await rig.ended(rig.runner.start(prepare(rig.spec(SOL), load_config()), "study", "cell").run)
    assert (run.status, run.tokens.cache_read) == ("answered", 0)
