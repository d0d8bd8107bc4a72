from collections import Counter
from pathlib import Path

import pytest

from agent_core.config.settings import Config
from agent_core.errors import SetupError
from agent_core.sandbox.shop.tasks import shop_reference, shop_task
from agent_core.study.design import read_design
from agent_core.study.matrix import Cell, Condition, cells, chosen_baseline

EXAMPLES = Path(__file__).parents[3] / "examples"
CONTRACT = """\
task = "Collect the title and price of the first 32 books."
url = "https://shop.example/"
reference = "facts.csv"
policies = ["baseline", "batch-20:1"]
budgets = [120000, 480000]
repeats = 3
max_total_cost = 50.0

[[models]]
name = "openai:gpt-6.1-sol"
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    (tmp_path / "facts.csv").write_text("Title,Price\nDune,51.77\n")

    def read(text):
        (tmp_path / "books.toml").write_text(text)
        return read_design(tmp_path / "books.toml", Config())

    return read


def test_runs_come_in_rounds_that_hold_every_condition(read):
    design = read(CONTRACT)
    order = cells(design.settings)
    rounds = [[cell.condition for cell in order[start : start + 4]] for start in (0, 4, 8)]
    assert (design.name, design.reference.total, len(order)) == ("books", 2, 12)
    assert all(set(one) == set(design.setups) for one in rounds)
    assert rounds[0] != rounds[1]
    assert [Cell.from_key(cell.key) for cell in order] == order


def test_settings_reach_every_run(read):
    design = read('max_steps = 7\nmax_cost = "$2"\nscreenshots = "off"\n' + CONTRACT)
    assert {(s.limits.steps, s.limits.cost, s.spec.screenshots) for s in design.setups.values()} == {
        (7, 2, "off")
    }


def test_a_secret_in_the_task_is_not_kept(read, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "correct-horse")
    design = read('secrets = ["SHOP_PASSWORD"]\n' + CONTRACT.replace("Collect", "Use correct-horse. Collect"))
    assert "correct-horse" not in design.settings.model_dump_json()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("policies", "polices", "unknown key 'polices' (did you mean 'policies'?)"),
        ("name =", "nmae =", "unknown key 'models[1].nmae' (did you mean 'name'?)"),
        ('"baseline"', '"basline"', "policies[1]: unknown policy 'basline' (did you mean 'baseline'?)"),
        ("batch-20:1", "batch-1:20", "policies[2]: unknown policy"),
        ("batch-20:1", "baseline", "policies: 'baseline' is listed twice"),
        ("openai:gpt-6.1-sol", "gpt-6.1-sol", "models[1].name: unknown model"),
        ("gpt-6.1-sol", "gtp-6.1-sol", "did you mean 'gpt-6.1-sol'"),
        ("openai:gpt-6.1-sol", 'compatible:mine"\nbase_url = "http://127.0.0.1:9/v1', "no prices are known"),
        ("openai:gpt-6.1-sol", "anthropic:claude-sonnet-5-6", "ANTHROPIC_API_KEY"),
        ('sol"', 'sol"\nbase_url = "nowhere"', "base_url must be an http(s) address"),
        ('sol"', 'sol"\n[[models]]\nname = "openai:gpt-6.1-sol"', "give each a `label`"),
        ('sol"', 'sol"\nmax_steps = 5', "it belongs in another table"),
        ('sol"', 'sol"\n[[follow_up]]\nmodels = ["gpt-6.1-sol"]', "follow_up[1].models"),
        ('sol"', 'sol"\n[sandbox]', "url: a study with a [sandbox] table"),
        ("120000", "120", "budgets[1]"),
        ("[120000, 480000]", "[]", "budgets"),
        ("repeats = 3", "repeats = 0", "repeats"),
        ("repeats = 3", "repeats = true", "repeats"),
        ("repeats = 3", "repeats = 501", "limit of 2,000 runs"),
        ("repeats = 3", "max_steps = 1.5", "max_steps: the step limit must be a whole number"),
        ("repeats = 3", 'baseline = { policy = "tail" }', "baseline.policy: 'tail' is not among"),
        ("50.0", "nan", "max_total_cost: the cost limit"),
        ("50.0", "0", "max_total_cost: the cost limit"),
        ("facts.csv", "fact.csv", "fact.csv: No such file"),
        ("https://shop.example/", "file:///etc/hosts", "http"),
        ("task =", "# task =", "the key 'task' is missing"),
    ],
)
def test_a_mistake_is_named(read, old, new, words):
    with pytest.raises(SetupError) as refusal:
        read(CONTRACT.replace(old, new))
    assert words in str(refusal.value)


def test_the_baseline_policy_is_the_default_baseline(read):
    design = read(CONTRACT.replace('"baseline", "batch-20:1"', '"tail", "auto", "baseline"'))
    chosen = chosen_baseline(design.settings.baseline, list(design.setups))
    assert chosen == Condition("openai:gpt-6.1-sol", "baseline", 120_000)


@pytest.mark.parametrize(
    ("name", "books", "runs", "is_simulated"),
    [("matrix-sandbox", 32, 156, True), ("matrix-real", 32, 156, False), ("quick", 8, 12, True)],
)
def test_the_examples_fit_the_shop(monkeypatch, name, books, runs, is_simulated):
    for key in () if is_simulated else ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(key, "unused")
    design = read_design(EXAMPLES / f"{name}.toml", Config())
    assert (design.settings.task, design.settings.is_simulated) == (shop_task(books), is_simulated)
    assert list(map(list, (design.reference.columns, *design.reference.items))) == shop_reference(books)
    repeats = Counter(cell.condition for cell in cells(design.settings))
    assert (repeats.total(), set(repeats.values())) == (runs, {3})
