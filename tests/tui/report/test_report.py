import csv
import io
import json
from decimal import Decimal

import pytest
from markdown_it import MarkdownIt
from playwright.async_api import async_playwright

from agent_core.browser.launch import launch
from tests.support.dashboard import dashboard, press
from tests.support.in_process import assert_refused, cachewatch
from tests.support.records import a_run, save_step
from tests.support.rig import SOL
from tui.text import clean


async def report(writer, *arguments):
    return await cachewatch("report", *arguments, "--db", writer.database.path)


async def as_json(writer, *options):
    return json.loads((await report(writer, "5555", "--json", *options)).out)


async def test_json_keeps_same_model_ratios_apart(writer):
    whole = await as_json(writer)
    base, tail, _, _, other_tail, _ = whole["conditions"]
    assert (whole["simulated"], whole["finished"], base["endings"]) == (True, 18, {"limit": 3})
    assert tail["cost_usd"] == {"median": 0.1, "min": 0.09, "max": 0.12}
    assert (tail["answered"], tail["correct"], tail["cross_model"]) == (3, 3, None)
    assert tail["same_model"]["cheaper"] == {"times": 4, "bound": "lower", "distinct": True}
    assert other_tail["same_model"]["cheaper"] == {"times": 4, "bound": "exact", "distinct": True}
    assert other_tail["cross_model"]["cheaper"] == {"times": 8, "bound": "lower", "distinct": True}
    # The page after the last call was never sent.
    assert [whole["runs"][0][key] for key in ("facts_seen", "facts_kept", "first_trim")] == [2, 1, 2]


async def test_a_study_is_scored_again_without_changing_the_record(writer, tmp_path):
    (tmp_path / "right.csv").write_text("Title;Price\nDune;51,77\nEmma;3\n")
    rescored = await as_json(writer, "--reference", tmp_path / "right.csv", "--baseline", "policy=tail")
    assert [one["correct"] for one in rescored["conditions"]] == [0, 0, 0, 3, 3, 3]
    assert rescored["conditions"][0]["same_model"]["cheaper"]["bound"] == "upper"
    assert [one["correct"] for one in (await as_json(writer))["conditions"]] == [0, 3, 3, 0, 0, 0]


async def test_markdown_says_what_can_be_concluded_and_keeps_text_as_text(writer):
    text = (await report(writer, "prices")).out
    assert "tail at 480,000 characters, $0.100 a run (≥4.0× cheaper than baseline at 480,000 char" in text
    assert "too few to tell it from keep-all at 480,000" in text
    assert all(
        words in text for words in ("Simulated", "$0.100 ($0.0900–$0.120)", "No condition was correct")
    )
    shown = MarkdownIt("commonmark").enable("table").render(text)
    assert not any(mark in shown for mark in ("<script", "<img", "<a ", "\x1b"))
    assert shown.count("<table>") == 6


async def test_an_attempt_that_was_run_again_is_named_in_the_total(writer):
    assert "earlier attempts" not in (await report(writer, "prices")).out
    cut_off = a_run("cut-off", status="interrupted", created_at=0.0, study_id="5555aaaa")
    cut_off.study_cell = f"{SOL}/tail/480000/1"
    save_step(writer, cut_off, request={}, page="Dune", cost=Decimal("0.25"))
    await writer.flush()
    assert "includes $0.250 for earlier attempts" in (await report(writer, "prices")).out


async def test_csv_has_a_row_for_each_condition_and_no_formula(writer, tmp_path, hostile):
    await report(writer, "prices.toml", "-o", tmp_path / "out.csv")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig"))))
    assert (len(rows), rows[3]["model"]) == (6, f"'{clean(hostile)}")
    wanted = ("cost_usd_median", "same_model_cheaper_times", "same_model_cheaper_bound", "endings_limit")
    assert [rows[1][key] for key in wanted] == ["0.1", "4.0", "lower", "0"]


async def test_the_page_stands_alone_in_a_browser(writer, tmp_path, hostile):
    await report(writer, "5555", "-o", file := tmp_path / "report.html")
    async with async_playwright() as playwright, await launch(playwright, headed=False) as browser:
        page, fetched = await browser.new_page(viewport={"width": 360, "height": 700}), []
        page.on("request", lambda request: fetched.append(request.url))
        await page.goto(file.as_uri())
        assert (fetched, await page.locator("script, img").count()) == ([file.as_uri()], 0)
        assert await page.locator(".task").text_content() == clean(hostile)
        assert clean(hostile) in await page.locator("pre").nth(3).text_content()
        assert await page.locator("figure svg rect.read").count() == 12
        assert await page.evaluate("document.documentElement.scrollWidth") == 360


async def test_studies_are_listed(writer):
    assert "5555aaaa  prices" in (await report(writer)).out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["6"], "there is no study '6'"),
        (["5555", "--baseline", "tail"], "--baseline takes"),
        (["5555", "--baseline", "budget=many"], "a number of characters"),
        (["5555", "--baseline", "policy=tale"], "did you mean 'tail'"),
        (["5555", "-o", "no/such/folder/report.md"], "cannot write"),
    ],
)
async def test_bad_usage(writer, arguments, words):
    assert_refused(await report(writer, *arguments), words)


async def test_the_report_never_replaces_the_database(writer):
    assert_refused(await report(writer, "5555", "-o", writer.database.path), "name another file")


async def test_the_dashboard_changes_the_baseline_and_crosses_models(writer):
    async with dashboard(writer, study_id="5555aaaa", size=(150, 40)) as pilot:
        await press(
            pilot, "s", then=["each model's baseline", "≥4.0×", "simulated", "3 limit", "document.title"]
        )
        await press(pilot, "x", then=["across models, to", "≥8.0×"])
        await press(pilot, "down", "b", "r", then=["≤0.25×", "2.0×", "0.91× ?", "$0.103 per correct run"])
