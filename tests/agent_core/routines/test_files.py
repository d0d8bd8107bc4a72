"""The two files that users write: a routine, and a CSV of its parameters."""

import pytest

from agent_core.errors import SetupError
from agent_core.routines.specs import replay_specs, steps_of
from tests.support.in_process import assert_refused, cachewatch

ROUTINE = """
url = "http://127.0.0.1:9/"
secrets = ["PASSWORD"]
[parameters]
first_name = "Ann"
[[step]]
do = "type"
on = { role = "textbox", name = "Who", context = "Guest" }
text = "{{first_name}} of {{ city }}"
"""


@pytest.fixture
def routine(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSWORD", "hunter2")
    (file := tmp_path / "routine.toml").write_text(ROUTINE)
    return file


def typed(routine, csv):
    (rows := routine.with_suffix(".csv")).write_text(csv)
    return [steps_of(spec)[0].arguments["text"] for spec in replay_specs(routine, rows, {}, {})]


@pytest.mark.parametrize(
    ("csv", "texts"),
    [
        ("city\nOslo\n\n007\n", ["Ann of Oslo", "Ann of 007"]),
        ('\ufeffFirst Name;City\r\n"Li; Bo";{{first_name}}\r\n', ["Li; Bo of {{first_name}}"]),
        ('Guests\n\ncity\t# why\tfirst_name\n"A ""B"""\tx\t\n', [' of A "B"']),
        ("```csv\ncity\nTotal\nOslo\n```\n", ["Ann of Total", "Ann of Oslo"]),
        ('city\n"Paris, Texas"\nhunter2\n', ["Ann of Paris, Texas", "Ann of {{PASSWORD}}"]),
    ],
)
def test_a_cell_is_only_ever_text(routine, csv, texts):
    assert typed(routine, csv) == texts


@pytest.mark.parametrize(
    ("csv", "words"),
    [
        ("city,frist_name\nOslo,Bo", "did you mean 'first_name'"),
        ("Oslo\nRome", "needs a header"),
        ("city\n", "holds 0 rows"),
        ("city\nParis, Texas", "line 2: 2 cells"),
        ("first_name,city\nBo,1\nAl,2\nTotal,3", "line 4: this looks like a row of totals"),
        ("first_name,city\n,$\nBo,1", "line 2: this looks like a row of units"),
        ("city,City\na,b", "two columns"),
        ("city\n{{PASSWORD}}", "only a step can ask for a secret"),
        ("city\n" + "x\n" * 1001, "1 to 1,000"),
    ],
)
def test_a_doubtful_csv_is_refused(routine, csv, words):
    with pytest.raises(SetupError, match=words):
        typed(routine, csv)


@pytest.mark.parametrize(
    ("old", "new", "values", "words"),
    [
        ("", "", [], "--set city=VALUE"),
        ("", "", ["cty=Oslo"], "did you mean 'city'"),
        ("", "", ["Oslo"], "NAME=VALUE"),
        ("", "", ["city=a", "PASSWORD=b"], "is a secret"),
        ('"type"', '"typ"', [], "step[1]: a step cannot do 'typ' (did you mean 'type'?)"),
        ("\ntext =", "\ntxt =", [], "step[1]: type: "),
        ("\ntext =", '\nref = "e1"\ntext =', [], "in place of ref"),
        ("context", 'columns = ["A", "B"], context', [], "one for each phrase"),
        ("context", "contxt", [], "did you mean 'context'"),
        ('"Ann"', "3.50", [], "quotation marks"),
        ("PASSWORD", "UNSET_NAME", ["city=a"], "UNSET_NAME: that environment variable is not set"),
    ],
)
async def test_a_mistake_is_named_before_any_run_starts(routine, old, new, values, words):
    routine.write_text(ROUTINE.replace(old, new))
    assert_refused(await cachewatch("replay", routine, *(f"--set={value}" for value in values)), words)
