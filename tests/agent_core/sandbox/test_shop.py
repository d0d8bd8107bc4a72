import aiohttp
import pytest

from agent_core.browser.options import PageOptions
from agent_core.browser.pool import BrowserPool
from agent_core.errors import SetupError
from agent_core.sandbox.model import Part, Request
from agent_core.sandbox.server import Sandbox
from agent_core.sandbox.shop.tasks import shop_reference, shop_task
from agent_core.sandbox.stand_in import stand_in


def test_titles_paths_codes_and_prices_each_name_one_book():
    header, *rows = shop_reference(1000, "http://127.0.0.1:1234/")
    assert header == ["Title", "URL", "UPC", "Price", "Availability", "Stock"]
    assert rows[0][1] == "/book/0001"
    for column in list(zip(*rows, strict=True))[:4]:
        joined = "\n".join(column)
        assert all(joined.count(value) == 1 for value in column)


@pytest.mark.parametrize("count", [0, 1001])
def test_a_task_beyond_the_catalogue_is_refused(count):
    with pytest.raises(SetupError):
        shop_task(count)


async def test_the_shop_ends_where_its_books_do():
    paths = {"page/2": 200, "page/3": 404, "page/0": 404, "book/0025": 200, "book/0026": 404}
    paths |= {"category/poetry": 200, "category/cookery": 404}
    async with Sandbox(books=25) as box, aiohttp.ClientSession() as session:
        assert {path: (await session.get(box.shop_url + path)).status for path in paths} == paths


async def test_page_weight_adds_text():
    sizes = []
    for weight in (1, 3):
        async with Sandbox(page_weight=weight) as box, aiohttp.ClientSession() as session:
            sizes.append(len(await (await session.get(box.shop_url + "book/0001")).text()))
    assert sizes[1] - sizes[0] == pytest.approx(2 * 4400, rel=0.05)


async def test_the_stand_in_collects_every_fact_through_a_real_browser():
    async with Sandbox() as box, BrowserPool() as pool:
        session = await pool.open(PageOptions(start_url=box.shop_url, screenshots="off"))
        rows = [f"| {' | '.join(row)} |" for row in shop_reference(22)]
        summary = "\n".join(
            ["Summary of the earlier steps:", *rows[:19]]
        )  # leaves the books around a page turn
        parts = [Part("user", text) for text in (shop_task(22), summary, (await session.start()).text)]
        step_sizes = []
        while (calls := stand_in(Request(tools=("finish",), parts=tuple(parts))).calls)[0].name != "finish":
            assert len(step_sizes) < 5
            seen = [
                await session.act(call.name, dict(call.arguments), last=call is calls[-1]) for call in calls
            ]
            assert not any(each.is_error for each in seen), seen[-1].text
            parts += [Part("assistant", call=call) for call in calls] + [
                Part("tool", each.text) for each in seen
            ]
            step_sizes.append(sum(len(each.text) for each in seen))
        await session.close()
    assert all(row in calls[0].arguments["answer"] for row in rows)
    assert 4000 < step_sizes[1] < 4800  # a list and a book
