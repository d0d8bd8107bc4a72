"""The proxy's runs: starting them, admitting their calls, and closing them."""

import time
from dataclasses import replace

from agent_core.config.settings import Config
from agent_core.models.catalogue import how_to_price
from agent_core.providers.lookup import UpstreamModels
from agent_core.providers.requests import Request
from agent_core.proxy.grouping import Conversations, Evidence, same_instructions
from agent_core.proxy.matching import Matcher
from agent_core.proxy.options import ProxyOptions
from agent_core.proxy.refusal import Refusal
from agent_core.proxy.repair.memory import Memory
from agent_core.proxy.runs import Conversation, ProxiedRun, Say, task_of
from agent_core.runs import admission, stops
from agent_core.runs.controls import ControlReader
from agent_core.runs.ledger import Ledger
from agent_core.runs.miss_tracker import MissTracker
from agent_core.runs.state import RunState, new_id
from agent_core.runs.stops import Stopped
from agent_core.runs.worst_case import TotalCap, WorstCase
from policies.prompt import Prompt
from storage.database import StorageError
from storage.records import Run
from storage.writer import Writer

BACKLOG_BYTES = 256_000_000  # of request bodies taken in while the database cannot be written
POLICY = "proxied"


class Supervisor:
    def __init__(
        self,
        writer: Writer,
        controls: ControlReader,
        options: ProxyOptions,
        config: Config,
        say: Say,
        total: TotalCap,
    ) -> None:
        self.writer, self.controls, self.options, self.say = writer, controls, options, say
        self.models = UpstreamModels(config, options.upstream)
        self.conversations = Conversations(options.idle_seconds)
        self._total = total
        self.repair_memory = Memory()
        self._active: dict[str, ProxiedRun] = {}  # live, or with calls in flight
        self._backlog: int | None = None  # None while the database is in order

    def place(self, request: Request, evidence: Evidence) -> Conversation:
        now, prompt = time.time(), request.prompt
        found = self.conversations.continued_by(evidence, now)
        named = self.conversations.run_named(evidence.name, evidence.tags, now) if evidence.name else None
        if found and found.owner.refusal:
            owner = found.owner
        else:
            owner = named or (found.owner if found else self._start(request, evidence))
        if owner.run.status == "closed" or owner.waited_for_a_new_day(now):
            owner.reopen()
            self._activate(owner)
        if found is None or found.owner is not owner or _is_side_call(found, evidence, prompt):
            nearest = self.conversations.nearest(owner, prompt) if named else None
            found = Conversation(
                owner, Matcher(evidence.shape), misses=replace(nearest.misses) if nearest else MissTracker()
            )
        self.conversations.touch(found, now)
        return found

    def _start(self, request: Request, evidence: Evidence) -> ProxiedRun:
        keep_content, name = self.options.keep_content, evidence.name
        task = name or (task_of(request.prompt) if keep_content else "(content not kept)")
        options, model = self.options, str(request.model.name)
        run = Run(
            new_id(),
            task,
            model,
            POLICY,
            time.time(),
            "proxy",
            spec={"base_url": options.upstream, "client": evidence.client},
            repaired=options.repairs,
            limits=options.limits,
            tags=evidence.tags,
        )
        state = RunState(self.writer, run, self._total)
        ledger = Ledger(state, keep_content=keep_content)
        self.say(f"run {run.id} started: {run.model}")
        return self._activate(ProxiedRun(state, ledger, name, self.say))

    def _activate(self, owner: ProxiedRun) -> ProxiedRun:
        self._active[owner.run.id] = self.controls.runs[owner.run.id] = owner
        return owner

    async def admit(self, owner: ProxiedRun, worst: WorstCase, request: Request) -> None:
        """Wait until the call fits beside those in flight. Raises the run's refusal if it never will."""
        has_cost_limit = owner.run.limits.cost is not None or self.options.total_cost is not None
        if (has_cost_limit or self._total.daily) and request.model.prices is None:
            owner.stop(stops.UNPRICED(how_to_price(request.model.name)))
        owner.waiting += 1
        try:
            await admission.admit(owner.state, worst, least_output=worst.output)
        except Stopped as stopped:
            raise replace(owner.stop(stopped.stop)) from None
        except StorageError as error:
            raise Refusal(503, "budget_unknown", f"the daily budget cannot be checked: {error}") from None
        finally:
            owner.waiting -= 1

    def has_room_for(self, size: int) -> bool:
        """Whether a request's body may be queued for the database."""
        if self._backlog is not None:
            self._backlog += size
        return (self._backlog or 0) <= BACKLOG_BYTES

    def close_all(self, reason: str) -> None:
        for owner in self._active.values():
            owner.close(reason)

    async def tidy(self) -> None:
        self._report_database()
        now, idle = time.time(), self.options.idle_seconds
        for owner in self.conversations.trim():
            owner.close("too many conversations were open")
        for owner in list(self._active.values()):
            if not (owner.calls or owner.waiting) and now - owner.seen_at > idle:
                owner.close(f"no call for {idle:g} s")
            if not (owner.calls or owner.run.is_live):
                del self._active[owner.run.id], self.controls.runs[owner.run.id]

    def _report_database(self) -> None:
        failure = self.writer.failure
        if failure and self._backlog is None:
            self._backlog = 0
            self.say(f"{failure}; calls go on, and their records wait in memory")
            for owner in self._active.values():
                owner.state.event("warning", f"recording was held up: {failure}")
        elif not failure and self._backlog is not None:
            self._backlog = None
            self.say("the database is being written again")


def _is_side_call(found: Conversation, evidence: Evidence, prompt: Prompt) -> bool:
    """A judge or an extractor quotes the conversation under other instructions, so it can read no cache."""
    is_aside = not (evidence.link or found.owner.refusal) and found.matcher.is_aside(evidence.shape)
    return is_aside and not same_instructions(found.prompt, prompt)
