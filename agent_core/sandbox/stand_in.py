"""The default model of the sandbox: a rule that works the shop's tasks from the request in hand.

It keeps nothing between calls and never opens the catalogue, so a trimmed fact is lost to it.
"""

import re
from collections.abc import Sequence
from decimal import Decimal

from agent_core.sandbox.collecting import answer_from_table, call_to_collect
from agent_core.sandbox.knowledge import Facts, Knowledge, pages_in
from agent_core.sandbox.model import Call, Reply, Request
from agent_core.sandbox.shop.catalogue import PAGE_SIZE
from agent_core.sandbox.shop.tasks import FACTS

_COLLECT = re.compile(r"first (\d{1,6}) books?")
_FIND = re.compile(r'Find the book "([^"]+)"')
_BACK = Call("back")


def stand_in(request: Request) -> Reply:
    task = next((part.text for part in request.parts if part.role == "user" and part.text), "")
    orders = [part.text for part in request.news if part.role == "user" and part.text != task]
    known = Knowledge.of(request.parts)
    if any(order.startswith("Summarise the work so far") for order in orders):
        return Reply(_summary(known))
    must_answer = any("last step" in order.partition("<page ")[0] for order in orders)
    if _last_move_failed(request):
        known.here = None
    known.origin = known.origin or _origin_in(task)
    if count := _COLLECT.search(task):
        return _collect(request, known, int(count[1]), must_answer)
    if title := _FIND.search(task):
        return _find(request, known, title[1], must_answer)
    return _finish(request, "I am the sandbox's stand-in for a model, and I only know the bookshop's tasks.")


def _collect(request: Request, known: Knowledge, count: int, must_answer: bool) -> Reply:
    if answer := answer_from_table(request):
        return _finish(request, answer)
    wanted = range(1, min(count, known.shop_size or count) + 1)
    missing = [number for number in wanted if number not in known.facts]
    if must_answer or not missing or known.origin is None:
        return _finish(request, _answer([known.facts[n] for n in wanted if n in known.facts], len(wanted)))
    if reply := call_to_collect(request, known, len(wanted)):
        return reply
    # Like a reader, it goes on to the end before it returns for what it has lost.
    target = next((number for number in missing if number >= _position(known)), missing[0])
    return Reply(
        text=f"Next is book {target} of {len(wanted)}.",
        calls=_route(known, target),
        thinking=f"I can see the facts of {len(wanted) - len(missing)} books; {len(missing)} are missing.",
    )


def _position(known: Knowledge) -> int:
    """The number of the book in view, or of the first book on the list in view."""
    if known.here is None:
        return 1
    return known.here.book_number or ((known.here.list_number or 1) - 1) * PAGE_SIZE + 1


def _route(known: Knowledge, target: int) -> tuple[Call, ...]:
    """The moves toward a book. A book is always opened from its list, so `back` leads there."""
    here, goal = known.here, _list_of(target)
    if here and (here.book_number or here.list_number):
        start = _list_of(_position(known))
        ref = None
        if (page := known.lists.get(start)) and start == goal:
            ref = next((ref for number, ref, _ in page.book_links if number == target), None)
        elif page and start + 1 == goal:
            ref = page.next_ref
        if ref:
            return (_BACK, _click(ref)) if here.book_number else (_click(ref),)
    return (_open_list(known, goal),)


def _find(request: Request, known: Knowledge, title: str, must_answer: bool) -> Reply:
    """Leaf through the lists. It trusts the task, so a book that is not there keeps it circling."""
    if found := [facts for facts in known.facts.values() if facts.title == title]:
        return _finish(request, _table(found))
    if must_answer or known.origin is None:
        return _finish(request, f'I have not found "{title}".')
    page = known.lists.get(known.here.list_number or 0) if known.here else None
    ref = page and next((ref for _, ref, name in page.book_links if name == title), page.next_ref)
    return Reply(f'Still looking for "{title}".', (_click(ref) if ref else _open_list(known, 1),))


def _last_move_failed(request: Request) -> bool:
    """Whether the last reply left the browser somewhere else than planned, as when its history is gone."""
    news = request.news
    earlier = request.parts[: len(request.parts) - len(news)]
    last_call = next((part.call for part in reversed(earlier) if part.call), None)
    if last_call is None or last_call.name != "click":
        return False
    after = [page.path for page in pages_in(news)]
    before = next((pages for part in reversed(earlier) if (pages := list(pages_in([part])))), None)
    return not after or (before is not None and before[-1].path == after[-1])


def _origin_in(task: str) -> str | None:
    match = re.search(r"https?://[\w.:-]*\w", task)
    return match[0] if match else None


def _list_of(number: int) -> int:
    return (number - 1) // PAGE_SIZE + 1


def _click(ref: str) -> Call:
    return Call("click", {"ref": ref})


def _open_list(known: Knowledge, number: int) -> Call:
    return Call("navigate", {"url": f"{known.origin}/page/{number}"})


def _finish(request: Request, answer: str) -> Reply:
    if "finish" in request.tools:
        return Reply(calls=(Call("finish", {"answer": answer}),), thinking="It is time to answer.")
    return Reply(answer)


def _summary(known: Knowledge) -> str:
    lines = [f"The shop is at {known.origin}/."] if known.origin else []
    if known.shop_size:
        lines.append(f"I have the facts of {len(known.facts)} of {known.shop_size} books.")
    if known.here:
        lines.append(f"The browser is at {known.here.path}.")
    return "\n".join([*lines, "", _table([known.facts[number] for number in sorted(known.facts)])])


def _answer(books: Sequence[Facts], wanted: int) -> str:
    if not books:
        return "I have the facts of no book yet."
    cheapest, dearest = min(books, key=_price), max(books, key=_price)
    lines = [
        _table(books),
        "",
        f"- Total: £{sum(map(_price, books))}",
        f"- Cheapest: {cheapest.title} ({cheapest.price})",
        f"- Dearest: {dearest.title} ({dearest.price})",
    ]
    if len(books) < wanted:
        lines.append(f"- Incomplete: this covers {len(books)} of the {wanted} books.")
    return "\n".join(lines)


def _price(facts: Facts) -> Decimal:
    return Decimal(facts.price.removeprefix("£"))


def _table(books: Sequence[Facts]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (FACTS, ["---"] * len(FACTS), *books))
