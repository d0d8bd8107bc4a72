from decimal import Decimal

import pytest

from storage.records import Pruned, Study
from storage.writer import open_writer
from tests.support.records import a_run, save_step

HOSTILE = '=1+1 <script>document.title="x"</script><img src="pixel.png"> [/] | [b](c) \x1b[31m'
SOL = "openai:gpt-6.1-sol"


@pytest.fixture
def hostile():
    return HOSTILE


@pytest.fixture
async def writer(tmp_path):
    """Two models. On the first the baseline hits its limit, and `tail` costs a quarter of it."""
    async with open_writer(tmp_path / "runs.db") as writer:
        settings = {
            "task": HOSTILE,
            "models": [{"name": SOL}, {"name": SOL, "label": HOSTILE}],
            "policies": ["baseline", "tail", "keep-all"],
        }
        reference = {"columns": ["Title", "Price"], "items": [["Dune", "51.77"], ["Emma", HOSTILE]]}
        writer.save(Study("5555aaaa", "prices", 1.0, {"settings": settings, "reference": reference}))
        costs = {"baseline": (39, 40, 41), "tail": (9, 10, 12), "keep-all": (10, 11, 13)}
        for share, model in enumerate((SOL, HOSTILE), 1):
            for policy, cents in costs.items():
                for repeat, cost in enumerate(cents, 1):
                    _save_run(writer, model, policy, repeat, Decimal(cost) / 100 / share)
        await writer.flush()
        yield writer


def _save_run(writer, model, policy, repeat, cost):
    run = a_run(f"{len(model)}-{policy}-{repeat}", policy=policy, simulated=True, active_seconds=10.0)
    run.study_id, run.study_cell = "5555aaaa", f"{model}/{policy}/480000/{repeat}"
    run.answer = "Dune: £51.77\nEmma: " + (HOSTILE if model == SOL else "£3")
    if (model, policy) == (SOL, "baseline"):
        run.status, run.reason, run.answer = "limit", HOSTILE, "Dune"
    request = {"input": [{"role": "user", "content": "Dune"}]}
    save_step(writer, run, request=request, page="Dune £51.77", cost=cost / 2)
    save_step(writer, run, request=request, page="Emma", cost=cost / 2, pruned=Pruned("budget", chars=9))
