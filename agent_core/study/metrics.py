"""What one run of a study achieved, worked out from its record."""

import json
import re
from dataclasses import dataclass

from agent_core.providers.lookup import parse_model
from agent_core.providers.registry import api_for
from agent_core.study.matrix import Cell
from agent_core.study.progress import is_result
from agent_core.study.scoring.scorer import Fact, Scorer
from storage import queries
from storage.database import Database
from storage.documents import Loader
from storage.records import Action, Call, Run

_ARRIVALS = ("open", "navigate", "click")
_CALL_ID = re.compile(r'"(?:call_)?id":"[^"]*",')  # without their ids, tool calls repeat and are scored once


@dataclass(frozen=True, slots=True)
class Score:
    found: int  # in the answer or the table
    total: int
    seen: int  # on any page that the model was sent
    kept: int  # in the last request
    missing: list[Fact]  # from both


@dataclass(frozen=True, slots=True)
class RunMetrics:
    run: Run
    cell: Cell
    calls: list[Call]
    score: Score | None  # None with no reference
    revisits: int

    @property
    def counts(self) -> bool:
        return is_result(self.run)

    @property
    def began(self) -> bool:
        return bool(self.run.calls) or self.run.status == "failed"

    @property
    def is_correct(self) -> bool:
        return self.score is not None and self.score.found == self.score.total

    @property
    def first_trim(self) -> int | None:
        """The first call for which text, and not just screenshots, left the history."""
        return next((call.n for call in self.calls if call.pruned and call.pruned.chars), None)


class MetricsReader:
    def __init__(self, database: Database, scorer: Scorer | None) -> None:
        self._database = database
        self._scorer = scorer
        self._on_page: dict[str, frozenset[Fact]] = {}

    async def measure(self, cell: Cell, run: Run) -> RunMetrics:
        calls, actions = (
            await queries.calls(self._database, run.id),
            await queries.actions(self._database, run.id),
        )
        score = await self._score(self._scorer, run, calls, actions) if self._scorer else None
        return RunMetrics(run, cell, calls, score, revisits(actions))

    async def _score(self, scorer: Scorer, run: Run, calls: list[Call], actions: list[Action]) -> Score:
        loader = Loader(self._database)
        last = next((call for call in reversed(calls) if call.state == "done" and call.request), None)
        seen: set[Fact] = set()
        kept: set[Fact] = set()
        if last and last.request:
            for page in {action.text for action in actions if action.text and action.call < last.n}:
                if page not in self._on_page:
                    self._on_page[page] = scorer.facts_in(await loader.document(page))
                seen |= self._on_page[page]
            reader = api_for(parse_model(run.model).provider).prompt_reader()
            for block in reader.read(await loader.document(last.request)).blocks:
                if block.section == "messages" and block.kind != "image":
                    kept |= scorer.facts_in(_CALL_ID.sub("", block.text))
        found = scorer.facts_in(run.answer or "")
        if run.table_rows:
            found |= scorer.facts_in(json.dumps(run.table_rows, ensure_ascii=False))
        return Score(len(found), scorer.reference.total, len(seen), len(kept), scorer.missing(found))


def revisits(actions: list[Action]) -> int:
    """Returns to a page that was already read. Passing through a list to reach another page is not one."""
    arrivals = [now for before, now in zip([None, *actions], actions, strict=False) if _moved(before, now)]
    pages = [action.url.partition("#")[0] for action in arrivals]
    known: set[str] = set()
    count = 0
    for at, (page, action) in enumerate(zip(pages, arrivals, strict=True)):
        leads_on = at + 1 < len(pages) and pages[at + 1] not in known
        count += page in known and action.name in _ARRIVALS and not leads_on
        known.add(page)
    return count


def _moved(before: Action | None, now: Action) -> bool:
    return now.state == "done" and (
        before is None or before.url.partition("#")[0] != now.url.partition("#")[0]
    )
