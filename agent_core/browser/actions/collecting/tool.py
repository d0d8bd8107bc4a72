"""The tool that reads many pages in one step."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import BeforeValidator

from agent_core.browser.actions.base import Browser, Outcome, action_if
from agent_core.browser.actions.collecting import report, texts
from agent_core.browser.actions.collecting.collector import Collected, Collector
from agent_core.browser.actions.collecting.links import Links, ListReader, resolve
from agent_core.browser.actions.collecting.tabs import BackgroundTabs
from agent_core.browser.collecting.reading import MAX_CELL
from agent_core.browser.collecting.step import MAX_FIELDS, MAX_ROWS, CollectStep
from agent_core.browser.observation import ActionError

MAX_NAME = 80
# Models write 22 for "22", and null for a field that the page lacks.
Value = Annotated[
    str, BeforeValidator(lambda v: "" if v is None else str(v) if type(v) in (int, float) else v)
]


@action_if(lambda options: options.collect)
async def collect(
    browser: Browser,
    /,
    links: list[str],
    example: dict[str, Value] | None = None,
    up_to: int | None = None,
    from_row: int | None = None,
) -> Outcome:
    """Read many like pages at once. First read one that has every field and go back. links: refs or URLs,
    that page's first. example: field name (its label; if repeated, heading and label) to value, exactly as on
    that page. Each link becomes a row of one-line cells in a table that the user gets: never retype it.
    up_to: give any two links of a list to take that many from its top, across next pages. Without example,
    gives the pages' text."""
    if not links:
        return _page_of_table(browser, from_row)
    fields = _checked(browser, example or {}, len(links))
    most = MAX_ROWS if fields else texts.MAX_PAGES
    if len(links) > most or (not fields and (up_to or 0) > most):
        raise ActionError(f"One collect takes at most {most:,} links{' without an example' * (not fields)}.")
    chosen = await resolve(browser, links)
    first = chosen.urls[0]
    async with BackgroundTabs(browser) as tabs:
        lists = ListReader(browser, tabs)
        if up_to and up_to > len(chosen.urls):
            chosen = await lists.extend(chosen, min(up_to, most))
        elif fields and len(chosen.urls) > 1:
            chosen = await lists.describe(chosen)
        elif fields and browser.options.secrets.mask(first) not in browser.table.numbers:
            chosen = await lists.describe_single(chosen)
        if not fields:
            said = [*chosen.notes, *await texts.own_texts(browser, tabs, chosen.urls)]
            return Outcome("\n".join(said), unseen=True)
        _require_room(browser, chosen, fields)
        result = await Collector(browser, tabs, chosen.urls).by_example(first, fields)
    return _outcome(browser, chosen, result)


async def collect_stored(browser: Browser, /, step: CollectStep) -> Outcome:
    """Do a recorded step on today's pages. No model is offered this."""
    if not (step.list_ or step.links) or not step.fields:
        raise ActionError("A collect step needs fields, and a list or links.")
    async with BackgroundTabs(browser) as tabs:
        lists = ListReader(browser, tabs)
        chosen = await (lists.read(step.list_) if step.list_ else resolve(browser, step.links))
        _require_room(browser, chosen, step.fields)
        result = await Collector(browser, tabs, chosen.urls).by_anchors(step)
    if chosen.is_cut_short:
        raise ActionError(" ".join(chosen.notes))
    if not result.cells:
        raise ActionError(f"No page could be read: {next(iter(result.failures.values()))}.")
    found = {name for cells in result.cells.values() for name, cell in cells.items() if cell.text}
    if lost := [name for name in step.fields if name not in found and name not in step.optional]:
        raise ActionError(f"No page has {', '.join(map(browser.quote, lost))} where it stood before.")
    return _outcome(browser, chosen, result, step)


def _checked(browser: Browser, example: dict[str, str], links: int) -> dict[str, str]:
    if len(example) > MAX_FIELDS:
        raise ActionError(f"An example has at most {MAX_FIELDS} fields.")
    fields = {}
    for name, value in example.items():
        if name.casefold() == "url" and value.startswith(("http", "/")):
            continue  # every row has it
        if name == "url" or not (name.strip() and name.isprintable() and len(name) <= MAX_NAME):
            raise ActionError(f"{browser.quote(name, MAX_NAME)} cannot name a field. Choose another name.")
        if len(value) > MAX_CELL:
            raise ActionError(f"The value of {browser.quote(name)} is over {MAX_CELL:,} characters.")
        if not value.strip("~ \t\n") and links > 1:
            raise ActionError(
                f"{browser.quote(name)} has no value. Take as the example any page that has one, and give "
                "its link first."
            )
        fields[browser.options.secrets.mask(name)] = value.strip() if value.strip("~ \t\n") else ""
    return fields


def _require_room(browser: Browser, chosen: Links, fields: Iterable[str]) -> None:
    table, mask = browser.table, browser.options.secrets.mask
    if (
        len({*table.numbers, *map(mask, chosen.urls)}) > MAX_ROWS
        or len({*table.fields, *fields}) > MAX_FIELDS
    ):
        raise ActionError(f"A run's table holds at most {MAX_ROWS:,} rows of {MAX_FIELDS} fields.")


def _page_of_table(browser: Browser, from_row: int | None) -> Outcome:
    if from_row is None:
        raise ActionError("links is empty. Give the refs or URLs of the pages to read.")
    if not 1 <= from_row <= len(browser.table.rows):
        raise ActionError(f"There is no row {from_row}: the table has {len(browser.table.rows):,}.")
    return Outcome(report.page_of_table(browser.table, from_row), unseen=True)


def _outcome(browser: Browser, chosen: Links, result: Collected, step: CollectStep | None = None) -> Outcome:
    mask, rows = browser.options.secrets.mask, browser.table.numbers
    said = report.describe(result, browser.table, {url: rows[mask(url)] for url in chosen.urls})
    nulls = {name for cells in result.cells.values() for name, cell in cells.items() if cell.text is None}
    step = step or CollectStep(
        list=chosen.source,
        links=[] if chosen.source else [mask(url) for url in chosen.urls],
        fields=result.fields,
        optional=[name for name, anchors in result.fields.items() if name in nulls or not anchors],
        stays_busy=result.stays_busy,
    )
    list_url = chosen.list_url and mask(chosen.list_url)
    collected = {"step": step.to_json(), "list_url": list_url, "pages": len(chosen.urls), "more": chosen.more}
    return Outcome("\n".join([*said, *chosen.notes]), unseen=True, collected=collected)
