import pytest

from agent_core.config.tasks import read_tasks
from agent_core.errors import SetupError

URL = "http://a.example/pricing"
TASK = "What does it cost, in euros?"


@pytest.fixture
def read(tmp_path):
    def of(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return read_tasks(tmp_path / name)

    return of


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.txt", f"# weekly\n\n{URL} {TASK}\n"),
        ("t.csv", f'URL,Task\n{URL},"{TASK}"\n'),
        ("T.CSV", f"\ufeffsep=;\r\nWeekly prices;\r\n;\r\nTask;Start URL\r\n{TASK};{URL}\r\n;\r\n"),
        ("t.csv", f'#,url,question,notes\n1,{URL},"{TASK}",ask Monday\n#,url,question,notes\n'),
        ("t.csv", f'# prices, weekly\n{URL},"{TASK}"\n'),
        ("t.csv", f'"{TASK}",{URL}\n'),
        ("t.csv", f'Task\n"{URL} {TASK}"\n'),
        ("t.tsv", f"URL\tTask\n{URL}\t{TASK}\n"),
        ("t.tsv", f"{URL}\t{TASK}\n"),
        ("t.tsv", f"URL;Task\n{URL};{TASK}\n"),
        ("t.csv", f"{URL};{TASK}\n"),
    ],
)
def test_every_layout_gives_the_same_task(read, name, text):
    assert read(name, text) == [(URL, TASK)]


def test_a_cell_may_be_empty_or_hold_lines_and_a_url_may_hold_commas(read):
    assert read("t.csv", 'URL,Task\n,"One\ntwo"\n') == [(None, "One\ntwo")]
    lines = f"{URL}/@52.1,4.3 Where?\n{URL}?show=a,b  Which?\nSum a, b; then stop"
    assert read("t.txt", lines) == [
        (f"{URL}/@52.1,4.3", "Where?"),
        (f"{URL}?show=a,b", "Which?"),
        (None, "Sum a, b; then stop"),
    ]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("t.txt", f"URL,Task\n{URL},{TASK}", "line 1: this looks like a table"),
        ("t.txt", f'"{URL}","{TASK}"', "looks like a table"),
        ("t.txt", f"\n{URL},{TASK}", "line 2: the URL may or may not end in ',What'"),
        ("t.txt", f"{URL}; {TASK}", "may or may not end in ';'"),
        ("t.txt", URL, "no task"),
        ("t.csv", f"URL,Task\n{URL},{TASK}", "line 2: 3 cells"),
        ("t.csv", f"URL,Task\n{URL},", "line 2: there is no task"),
        ("t.csv", f"URL,Task\nWhat is it?,{URL}", "not in their columns"),
        ("t.csv", f'URL,Task\n{URL},"Unclosed\n{URL},Next', "quotation marks"),
        ("t.csv", f"Seite,Aufgabe\n{URL},Was?", "could be a header or a task"),
        ("t.csv", "Aufgabe\nWas kostet es?", "could be a header or a task"),
        ("t.csv", f"Site,Task\n{URL},What?", "names its column URL"),
        ("t.csv", "Task,Prompt\na,b", "two columns"),
        ("t.csv", f"{URL},{TASK}", "several cells"),
        ("t.csv", f"{URL};What, exactly?", "the separator could be"),
        ("t.csv", "URL,Task\n", "holds 0 tasks"),
        ("t.xlsx", "", "save the sheet as CSV"),
    ],
)
def test_what_could_be_misread_is_refused(read, name, text, words):
    with pytest.raises(SetupError, match=words):
        read(name, text)
