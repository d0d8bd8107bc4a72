"""Which of a run's recorded actions become steps."""

import json
import os
import tomllib

import pytest

from agent_core.errors import SetupError
from agent_core.routines.saving import routine_from
from agent_core.routines.specs import replay_specs, steps_of
from agent_core.routines.writing import as_toml, write_routine
from agent_core.runs.spec import RunSpec
from storage.records import Action, Run

SITE = "http://shop.example"
FIELDS = {"price": [{"label": "Price", "path": "td"}]}


class Record:
    """Each method adds an action. A page's text is its address, unless `text` says that it changed."""

    def __init__(self, task="Do it."):
        spec = RunSpec(task, "openai:x", f"{SITE}/").to_json()
        self.run = Run("r", task, "openai:x", "auto", 0, status="answered", answer="42", spec=spec)
        self.actions, self.path = [], "/"
        self.do("open")

    def do(self, name, arguments=None, to=None, state="done", text="", tab=1, **facts):
        self.path = to or self.path
        facts = {"tab": tab, "text": self.path + text, "status": 200} | facts
        action = Action(
            "r", len(self.actions), 0, name, json.dumps(arguments or {}), state, url=SITE + self.path
        )
        action.facts = facts
        self.actions.append(action)
        return self

    def on(self, tool, role, name, arguments=None, context=(), phrases=(), link=None, **more):
        description = {"role": role, "name": name} | ({"context": list(context)} if context else {})
        on = {"description": description, "phrases": [*context, *phrases], "shared": [], "link": link}
        return self.do(tool, {"ref": "e1"} | (arguments or {}), on=on, **more)

    def link(self, name, path, to=None, **more):
        return self.on("click", "link", name, link=SITE + path, to=to or path, **more)

    def button(self, name, **more):
        return self.on("click", "button", name, **more)

    def type(self, name, text, **more):
        return self.on("type", "textbox", name, {"text": text}, **more)

    def go(self, path, **more):
        return self.do("navigate", {"url": SITE + path}, path, **more)

    def back(self, path="/", **more):
        return self.do("back", to=path, **more)

    def collect(self, listed_on="/", links=None, rows=2, pages=2, is_last=False):
        self.run.table_rows = [{"url": f"{SITE}/item/{n}", "price": "3.50"} for n in (1, 2)]
        step = {"links": [SITE + link for link in links]} if links else {"list": {"path": "a"}}
        if is_last:
            step["list"]["follow_next"] = True
        list_url = None if links else SITE + listed_on
        self.do("collect", rows=rows).actions[-1].collected = {
            "step": step | {"fields": FIELDS},
            "list_url": list_url,
            "pages": len(links) if links else pages,
        }
        return self

    @property
    def saved(self):
        return routine_from(self.run, self.actions)

    @property
    def steps(self):
        return [str(step) for step in self.saved.routine.step]


SAVE = 'click button "Save"'
CASES = {
    "a look and back": (Record().link("Lamp", "/item/1").do("read").back().button("Save"), [SAVE]),
    "a look, and home by a link": (Record().link("Help", "/help").link("Home", "/").button("Save"), [SAVE]),
    "a look in another tab": (
        Record().link("Help", "/help", tab=2).do("tabs", {"switch": 1}, "/").do("tabs", {"close": 2}),
        [],
    ),
    "a failed click": (Record().button("Sav", state="error").button("Save"), [SAVE]),
    "a failed address": (Record().go("/gone", state="error").back().button("Save"), [SAVE]),
    "a corrected typing": (Record().type("City", "Olso").type("City", "Oslo"), ['type textbox "City"']),
    "a scroll that brought nothing": (Record().do("scroll").button("Save"), [SAVE]),
    "a collect from the example": (Record().link("Lamp", "/item/1").collect().back(), ["collect"]),
    "a check after the collect": (Record().collect().go("/item/2"), ["collect"]),
    "a try before the whole list": (Record().collect(links=["/item/1"], rows=1).collect(), ["collect"]),
    "a link that acts by its name": (
        Record().link("Add to basket", "/b").back(),
        ['click link "Add to basket"', "back"],
    ),
    "a link that redirects": (Record().link("+", "/p/7", to="/b").back(), ['click link "+"', "back"]),
    "a link that changed the page left": (
        Record().link("+", "/p").back(text="1"),
        ['click link "+"', "back"],
    ),
    "work on the way": (
        Record().link("Lamp", "/item/1").button("Save").back(),
        ['click link "Lamp"', SAVE, "back"],
    ),
    "a reload that undid work": (Record().button("Save", text="open").go("/"), [SAVE, "navigate /"]),
    "back into a detour": (
        Record().link("Help", "/help").go("/").button("Save").back("/help"),
        [SAVE, "navigate /help"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_only_what_mattered_is_kept(case):
    record, steps = CASES[case]
    assert record.steps == steps


def test_tabs_are_numbered_as_they_will_be_without_the_detours():
    record = Record().link("Help", "/help", tab=2).back().link("Form", "/form", tab=3).button("Save", tab=3)
    record.do("tabs", {"switch": 1}, "/").button("Save").do("tabs", {"switch": 3}, "/form", tab=3)
    assert record.saved.routine.step[-1].arguments == {"switch": 2}


def test_a_list_that_was_taken_to_its_end_is_taken_to_todays_end():
    loaded = Record().button("Load more", again=True).button("Load more", again=False).collect()
    assert [step.repeat for step in loaded.saved.routine.step] == [True, False]
    paged = Record().collect().link("Next", "/2", again=False).collect("/2", rows=4)
    assert [step.arguments["list"] for step in paged.saved.routine.step] == [
        {"path": "a", "follow_next": True}
    ]
    assert len(Record().collect().link("Next", "/2", again=True).collect("/2", rows=4).steps) == 3


def test_numbered_pages_and_a_next_button_are_taken_to_todays_end_too():
    def numbered(**last):
        record = Record().collect().link("2", "/2", again=False).collect("/2", rows=4)
        return record.link("3", "/3", again=False).collect("/3", rows=6, **last).saved.routine.step

    assert [step.arguments["list"] for step in numbered(is_last=True)] == [{"path": "a", "follow_next": True}]
    assert len(numbered()) == 5
    record = Record().collect(is_last=True).button("Next", again=False).collect(rows=4, is_last=True)
    assert [str(step.next) for step in record.saved.routine.step] == ['button "Next"']


@pytest.mark.parametrize("goes_back", [False, True])
def test_a_single_page_is_read_where_the_steps_lead_and_not_at_that_days_address(goes_back):
    record = Record().type("Search", "Lamp").link("Lamp", "/item/1")
    record = (record.back() if goes_back else record).collect(links=["/item/1"], rows=1)
    assert record.steps[1:] == ['click link "{{search}}"', "collect", *["back"] * goes_back]
    assert "/item" not in as_toml(record.saved.routine)


def test_a_value_is_no_parameter_in_an_address_that_had_it_before_it_was_typed():
    saved = Record().go("/admin/login").type("User", "admin").go("/admin/users/admin").button("Save").saved
    assert saved.routine.step[2].addresses == ["/admin/users/{{user}}"]


def test_the_user_is_told_what_a_replay_will_not_adapt_or_hide():
    notes = Record("Use hunter2.").type("Password", "hunter2").go("/item/7").button("Save").saved.notes
    assert "Step 2 opens a fixed address, whatever the parameters are." in notes
    assert any("value of password" in note and "--secret" in note for note in notes)


def test_a_takeover_that_dropped_steps_is_noted():
    record = Record().do("click", played=0)
    file = Record().button("Open").button("Save").saved.routine.to_json()
    record.run.spec["routine"] = {"file": file, "values": {}}
    assert record.steps == ['click button "Open"']
    assert "had 2 steps" in record.saved.notes[0]


def test_a_correction_of_one_row_adds_no_row_to_todays_table():
    record = Record().collect().go("/item/2").collect(links=["/item/2"])
    assert [step.corrects for step in record.saved.routine.step] == [False, True]


def test_a_typed_value_is_a_parameter_wherever_it_comes_up_again(tmp_path):
    record = Record("Pay Bob Li 2 times, for May.").type("Name", "Bob Li").type("Times", "2")
    record.button("Pay", context=["Bob Li", "Order 2"]).button(
        "Pay", context=["Lamp 2"], phrases=["May", "$4"]
    )
    write_routine(record.go("/sent?to=Bob+Li").saved.routine, file := tmp_path / "pay.toml")
    [spec] = replay_specs(file, [{"name": 'A&"B', "times": "3"}], {"url": "https://other.example/start"}, {})
    *_, person, lamp, sent = steps_of(spec)
    assert (person.on.context, lamp.on.context) == (['A&"B'], ["Lamp 2", "May"])
    assert sent.arguments == {"url": "https://other.example/sent?to=A%26%22B"}
    assert spec.task == 'Pay A&"B 2 times, for May.'


def test_each_phrase_that_is_saved_keeps_its_column(tmp_path):
    record = Record("Pay Bob Li for May.").type("Name", "Bob Li")
    record.button("Pay", context=["Order 2", "Bob Li"]).button("Pay", context=["Order 2"], phrases=["May"])
    for action in record.actions[-2:]:
        action.facts["on"]["columns"] = {"Order 2": "Order", "Bob Li": "Customer", "May": "Month"}
    write_routine(record.saved.routine, file := tmp_path / "pay.toml")
    _, person, order = steps_of(replay_specs(file, [{"name": "Cy"}], {}, {})[0])
    assert str(person.on) == 'button "Pay" with "Cy" in "Customer"'
    assert str(order.on) == 'button "Pay" with "Order 2" in "Order", "May" in "Month"'


@pytest.mark.parametrize("text", ["{{name}}", "{{{x}}} {{", "a\\\"'''\n\t\x7f\u202e é😀", "[[step]]"])
def test_any_text_comes_back_from_the_file_as_it_was(text, tmp_path):
    routine = Record(text).button(text).type("Note", text).saved.routine
    assert tomllib.loads(as_toml(routine)) == routine.to_json()
    write_routine(routine, file := tmp_path / "odd.toml")
    [spec] = replay_specs(file, [{}], {}, {})
    click, typing = steps_of(spec)
    assert (spec.task, click.on.name, typing.arguments["text"]) == (text, text, text)


def test_a_run_that_did_not_record_its_elements_is_refused():
    record = Record().go("/a").button("Save")
    for action in record.actions:
        action.facts = None
    with pytest.raises(SetupError, match=r"earlier release.*rerun"):
        routine_from(record.run, record.actions)
    assert len(routine_from(record.run, record.actions[:2]).routine.step) == 1


def test_no_other_file_is_overwritten(tmp_path):
    (notes := tmp_path / "notes.toml").write_text("mine = 1")
    with pytest.raises(SetupError, match="is not a routine"):
        write_routine(Record().saved.routine, notes)
    assert notes.read_text() == "mine = 1"


def test_a_pipe_or_a_device_is_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(SetupError, match="is not a routine"):
        write_routine(Record().saved.routine, pipe)
    assert pipe.is_fifo()


def test_a_button_that_turns_pages_is_not_tied_to_that_pages_number():
    record = Record().collect(is_last=True).button("Next", context=["Orders", "Page 1"], again=False)
    assert record.collect(rows=4, is_last=True).saved.routine.step[0].next.context == ["Orders"]
    record = Record().button("Load more", context=["20"], again=False).collect()
    assert record.saved.routine.step[0].on.context == []
    record = Record().button("Load 10 more", again=True).button("Load 3 more", again=False).collect()
    assert [step.repeat for step in record.saved.routine.step] == [True, False]
    assert not Record().button("Buy one more", again=False).collect().saved.routine.step[0].repeat


def test_what_came_of_a_form_and_a_list_that_was_left_unfinished_are_kept_and_noted():
    record = Record().button("Save", may_fail=True).button("Save", closes_form=True).collect()
    record.actions[-1].collected["more"] = "Load more"
    first, second, collect = record.saved.routine.step
    assert (first.may_fail, second.may_fail, second.closes_form, collect.partial) == (True, None, True, True)
    assert "Step 1 met with an error" in record.saved.notes[0] and "as far as" in record.saved.notes[1]


def test_typing_that_failed_is_noted_unless_it_was_done_again():
    record = Record("Send it to Oslo.").type("City", "Oslo, Norway", state="error")
    assert "typing of call 1 failed" in record.button("Save").saved.notes[0]
    assert not any("failed" in note for note in record.type("City", "Oslo").button("Save").saved.notes)
