"""The switch for pointers to unchanged pages reaches the policy from every interface."""

import pytest

from agent_core import api
from agent_core.agent.setup import prepare
from agent_core.config.settings import Config
from agent_core.runs.spec import RunSpec
from agent_core.study.design import read_design
from policies.repeats import as_pointers
from storage import queries
from tests.support.rig import SOL, walk
from tui.cli.run import run


def points(spec):
    return as_pointers in prepare(spec, Config(), needs_key=False).policy.steps


@pytest.mark.parametrize(
    ("config", "flags", "wanted"),
    [
        ("", [], True),
        ("", ["--no-page-pointers"], False),
        ("page_pointers = false", [], False),
        ("page_pointers = false", ["--page-pointers"], True),
    ],
)
def test_the_command_line_and_the_config(configure, config, flags, wanted):
    configure(f"[defaults]\n{config}")
    given = run.make_context("run", ["Look.", "--model", SOL, *flags]).params
    assert points(RunSpec("Look.", SOL, page_pointers=given["page_pointers"])) == wanted


@pytest.mark.parametrize("wanted", [True, False])
def test_a_study_file(tmp_path, wanted):
    file = tmp_path / "study.toml"
    settings = f'task = "Look."\npolicies = ["auto", "tail"]\npage_pointers = {str(wanted).lower()}\n'
    file.write_text(f'{settings}[sandbox]\n[[models]]\nname = "{SOL}"')
    assert [points(setup.spec) for setup in read_design(file, Config()).setups.values()] == [wanted] * 2


async def test_a_job_stores_it_for_a_resume(rig, paper, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
    await rig.serve(walk(1))
    job = api.Job("Look.", model=SOL, base_url=rig.spec(SOL).base_url, page_pointers=False)
    (ended,) = await api.run(job, db=rig.path)
    assert not points(RunSpec.from_json((await queries.find_run(rig.database, ended["id"])).spec))
