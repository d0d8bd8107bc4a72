from decimal import Decimal
from urllib.parse import urlsplit

from agent_core.sandbox.model import Call, Part, Request
from agent_core.sandbox.shop.tasks import drifting_task, shop_reference, shop_task
from agent_core.sandbox.stand_in import stand_in
from policies.budget import TRIMMED
from policies.compaction import REQUEST, SUMMARY_HEAD

SITE = "http://127.0.0.1:1"


class Walk:
    """The stand-in on a text-only copy of the shop. test_shop.py holds it against the real one."""

    def __init__(self, task, books=60):
        self.rows = shop_reference(books)[1:]
        self.trail, self.visits, self.calls, self.answer = ["/page/1"], [], 0, None
        self.parts = [Part("user", task), Part("user", self.page())]

    def page(self):
        path, total = self.trail[-1], len(self.rows)
        number = int(path.rpartition("/")[2])
        if path.startswith("/book"):
            title, _, upc, price, availability, stock = self.rows[number - 1]
            facts = f"Price | {price}\nAvailability | {availability}\nStock | {stock}\nUPC | {upc}"
            lines, self.links = ["## Browse", f"No. {number} of {total} books", f"# {title}", facts], {}
        else:
            listed = range(number * 20 - 19, min(number * 20, total) + 1)
            lines = [f"Showing some of {total} books"]
            lines += [f'{n}. [e{n}] link "{self.rows[n - 1][0]}"' for n in listed]
            self.links = {f"e{n}": self.rows[n - 1][1] for n in listed}
            if number * 20 < total:
                lines.append('[e0] link "next"')
                self.links["e0"] = f"/page/{number + 1}"
        return "\n".join([f'<page url="{SITE}{path}" title="Shop">', *lines, "</page>"])

    def ask(self, *orders):
        parts = (*self.parts, *(Part("user", order) for order in orders))
        return stand_in(Request(tools=("finish",), parts=parts))

    def run(self, steps):
        for _ in range(steps):
            calls = self.ask().calls
            self.calls += 1
            if calls[0].name == "finish":
                self.answer = calls[0].arguments["answer"]
                break
            self.parts += [Part("assistant", call=call) for call in calls]
            self.parts += [Part("tool", self.do(call)) for call in calls]
            self.visits.append(self.trail[-1])
        return self

    def do(self, call):
        if call.name == "navigate":
            self.trail.append(urlsplit(call.arguments["url"]).path)
        elif call.name == "back" and len(self.trail) > 1:
            self.trail.pop()
        elif call.name == "click" and call.arguments["ref"] in self.links:
            self.trail.append(self.links[call.arguments["ref"]])
        else:
            return "That failed."
        return self.page()

    def trim(self, text):
        self.parts = [Part(p.role, TRIMMED) if text in p.text else p for p in self.parts]

    def found(self):
        return sum(f"| {' | '.join(row)} |" in self.answer for row in self.rows)


def test_it_takes_a_call_a_book_and_answers_with_every_fact():
    walk = Walk(shop_task(45)).run(100)
    prices = {Decimal(row[3][1:]): row[0] for row in walk.rows[:45]}
    assert (walk.calls, walk.found()) == (48, 45)
    assert f"Total: £{sum(prices)}\n- Cheapest: {prices[min(prices)]} " in walk.answer
    assert f"Dearest: {prices[max(prices)]} " in walk.answer


def test_it_goes_back_for_trimmed_facts_after_reaching_the_end():
    walk = Walk(shop_task(23)).run(22)
    walk.trim("/book/0002")
    walk.run(100)
    assert walk.visits[-3:] == ["/book/0023", "/page/1", "/book/0002"]
    assert walk.found() == 23


def test_it_navigates_when_the_list_with_its_refs_is_gone():
    walk = Walk(shop_task(5)).run(2)
    walk.trim("/page/1")
    assert walk.ask().calls == (Call("navigate", {"url": f"{SITE}/page/1"}),)


def test_it_never_finishes_if_the_request_cannot_hold_all_the_facts():
    walk = Walk(shop_task(10))
    for _ in range(60):
        walk.run(1)
        del walk.parts[1:-24]
    assert walk.answer is None


def test_it_recovers_when_the_browser_has_lost_its_history():
    walk = Walk(shop_task(5)).run(2)
    del walk.trail[:-1]
    assert walk.run(10).found() == 5


def test_on_the_last_step_it_answers_with_what_it_has():
    (call,) = Walk(shop_task(9)).run(3).ask("This is your last step.").calls
    assert (call.name, call.arguments["answer"].count("/book/")) == ("finish", 3)
    assert "3 of the 9 books" in call.arguments["answer"]


def test_it_carries_on_from_its_own_summaries_through_five_hundred_books():
    walk = Walk(shop_task(500), books=500)
    while walk.run(37).answer is None and walk.calls < 600:
        summary = walk.ask(REQUEST)
        assert summary.calls == ()
        assert len(summary.text.encode()) < 4 * 16_000  # within the default output allowance
        walk.parts[1:] = [Part("user", SUMMARY_HEAD + summary.text)]
    assert walk.found() == 500
    assert sum(path.startswith("/book") for path in walk.visits) == 500


def test_it_stops_at_the_end_of_a_smaller_shop():
    assert Walk(shop_task(30), books=4).run(10).found() == 4


def test_a_book_that_is_not_there_keeps_it_circling_and_one_that_is_does_not():
    assert Walk(drifting_task()).run(30).visits == ["/page/2", "/page/3", "/page/1"] * 10
    assert Walk(f'Find the book "{shop_reference(41)[41][0]}".').run(30).found() == 1


def test_it_says_so_when_a_task_is_beyond_it():
    reply = stand_in(Request(parts=(Part("user", "Book me a flight."),)))
    assert (reply.calls, "only know" in reply.text) == ((), True)
