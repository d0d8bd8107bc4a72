"""The proxy's runs: starting them, admitting their calls, and closing them."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from agent_core.config.settings import Config
from agent_core.models.catalogue import Model, how_to_price
from agent_core.providers.lookup import UpstreamModels
from agent_core.providers.requests import Request
from agent_core.proxy import restarts
from agent_core.proxy.allowance import Allowance, Quirks
from agent_core.proxy.background import BackgroundCalls
from agent_core.proxy.grouping import Conversations, Evidence, same_instructions
from agent_core.proxy.matching import Matcher
from agent_core.proxy.options import ProxyOptions
from agent_core.proxy.refusal import Refusal
from agent_core.proxy.repair.memory import Memory
from agent_core.proxy.runs import Conversation, ProxiedRun, Say, instructions_of, task_of
from agent_core.runs import admission, limits, stops
from agent_core.runs.controls import ControlReader
from agent_core.runs.ledger import Ledger
from agent_core.runs.miss_tracker import MissTracker
from agent_core.runs.state import RunState, new_id
from agent_core.runs.stops import Stop, Stopped
from agent_core.runs.worst_case import TotalCap, WorstCase
from policies.prompt import Prompt
from storage.database import StorageError
from storage.records import Limits, Run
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
        self.background = BackgroundCalls(say, options.max_body_bytes)
        self.quirks: dict[str, Quirks] = defaultdict(Quirks)  # by model
        self.on_start: Callable[[Run], None] = lambda run: None
        self._narrate: Say = (lambda line: None) if options.command else say  # `watch` sums its runs up
        self._total = total
        self.repair_memory = Memory()
        self._active: dict[str, ProxiedRun] = {}  # live, or with calls in flight
        self._backlog: int | None = None  # None while the database is in order

    async def restore(self) -> None:
        """A watched command is judged by its own calls alone, so it takes over nothing and leaves nothing."""
        if not self.options.command:
            for known in await restarts.earlier_conversations(
                self.writer, self.options, self._total, self.say
            ):
                self.conversations.touch(known, known.seen_at)

    def touch(self, conversation: Conversation) -> None:
        self.conversations.touch(conversation, time.time())
        self._remember(conversation)

    def _remember(self, conversation: Conversation) -> None:
        if not self.options.command and (
            marks := restarts.fingerprint(conversation, self.options.keep_content)
        ):
            self.writer.save(marks)

    def _remember_run(self, owner: ProxiedRun) -> None:
        """It may have been killed, or given a limit, since its last call."""
        for conversation in () if self.options.keep_content else self.conversations.of(owner):
            self._remember(conversation)

    def place(self, request: Request, evidence: Evidence) -> Conversation:
        now, prompt = time.time(), request.prompt
        found = self.conversations.continued_by(evidence, now)
        named = self.conversations.run_named(evidence.name, evidence.tags, now) if evidence.name else None
        if found and found.owner.refusal:
            owner = found.owner
        else:
            owner = named or (found.owner if found else self._start(request, evidence))
        if not (owner.run.is_live or owner.refusal) or owner.waited_for_a_new_day(now):
            self._reopen(owner)
        key = prompt.prefix_keys[-1]
        if found is None or found.owner is not owner or _is_side_call(found, evidence, prompt):
            earlier = self.conversations.repeated_by(key, request.model.traits.cache, now)
            earlier = earlier or (self.conversations.nearest(owner, prompt) if named else None)
            found = Conversation(
                owner, Matcher(evidence.shape), misses=replace(earlier.misses) if earlier else MissTracker()
            )
            self.touch(found)
        found.request_key = b"" if evidence.link else key
        self.conversations.touch(found, now)
        return found

    def _reopen(self, owner: ProxiedRun) -> None:
        owner.reopen()
        if owner.carried_over:
            given = owner.run.spec.get("given_limits", {}) | restarts.given_limits(self.options)
            owner.state.carry_over(owner.carried_over, {"given_limits": given})
            owner.carried_over = None
        self._activate(owner)

    def _start(self, request: Request, evidence: Evidence) -> ProxiedRun:
        keep_content, name = self.options.keep_content, evidence.name
        task = name or (task_of(request.prompt) if keep_content else "(content not kept)")
        options, model = self.options, str(request.model.name)
        if options.command and not name:
            task = f"{options.command}: {task}"
        run = Run(
            new_id(),
            task,
            model,
            POLICY,
            time.time(),
            "proxy",
            spec={
                "base_url": options.upstream,
                "client": evidence.client,
                "command": options.command,
                "given_limits": restarts.given_limits(options),
            },
            repaired=options.repairs,
            limits=options.limits,
            tags=evidence.tags,
        )
        state = RunState(self.writer, run, self._total)
        ledger = Ledger(state, keep_content=keep_content)
        state.start_clock()
        self.on_start(run)
        self._narrate(f"run {run.id} started: {run.model}")
        return self._activate(ProxiedRun(state, ledger, name, self._narrate))

    def _activate(self, owner: ProxiedRun) -> ProxiedRun:
        self._active[owner.run.id] = self.controls.runs[owner.run.id] = owner
        return owner

    def limits_spending(self, owner: ProxiedRun | None) -> bool:
        given = owner.run.limits if owner else self.options.limits
        return given.tokens is not None or self._limits_cost(given)

    def _limits_cost(self, given: Limits) -> bool:
        return any(limit is not None for limit in (given.cost, self._total.amount, self._total.daily))

    def limit_on_batches(self) -> str | None:
        """In words. The options of `proxy` are limits on runs, and a batch belongs to no run."""
        if self._total.daily:
            return limits.DAILY.template.format(self._total.daily.amount)
        if self.options.command and self._total.amount is not None:
            return limits.TOTAL_COST.template.format(self._total.amount)
        return None

    async def admit(self, owner: ProxiedRun, allowance: Allowance, model: Model) -> WorstCase:
        """Wait until the call fits beside those in flight. Raises a refusal if it never will."""
        if model.prices is None and self._limits_cost(owner.run.limits):
            owner.stop(stops.UNPRICED(how_to_price(model.name)))
        owner.waiting += 1
        try:
            worst = allowance.worst_case()
            while True:
                admitted = await admission.admit(owner.state, worst, allowance.least_output)
                # A call that ended meanwhile may have shown that this one can cost more.
                assumed, worst = worst, allowance.worst_case()
                if worst.cost <= assumed.cost and worst.tokens <= assumed.tokens:
                    return admitted
        except admission.NoRoom as refused:
            raise _no_room(owner, refused, allowance.stop_for(refused)) from None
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
        self.background.abandon(unpolled_seconds=0)
        for owner in self._active.values():
            owner.close(reason)
            self._remember_run(owner)

    async def tidy(self) -> None:
        self._report_database()
        now, idle = time.time(), self.options.idle_seconds
        for owner in self.conversations.trim():
            owner.close("too many conversations were open")
        self.background.abandon()
        for owner in list(self._active.values()):
            quiet = 0 if owner.calls or owner.waiting else now - owner.seen_at
            owner.note_quiet(quiet)
            if quiet > idle and not owner.background:
                owner.close(f"no call for {idle:g} s")
            if not (owner.calls or owner.run.is_live):
                self._remember_run(owner)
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


def _no_room(owner: ProxiedRun, refused: admission.NoRoom, stop: Stop) -> Refusal:
    """What is reserved for background calls may come free, so that is no reason to end the run."""
    limit = refused.limit
    held = sum(map(limit.of_call, (owner.state.total if limit.is_shared else owner.state).deferred))
    if (
        limit.counts_output(refused.call)
        and refused.used - held + limit.of_call(refused.call) <= refused.amount
    ):
        words = f"{stop.words}; background calls stay reserved until a poll shows that they have ended"
        owner.state.note_failure(words)
        return Refusal(403, "limit", words)
    return replace(owner.stop(stop))


def _is_side_call(found: Conversation, evidence: Evidence, prompt: Prompt) -> bool:
    """A judge or an extractor quotes the conversation under other instructions, so it can read no cache."""
    is_aside = not (evidence.link or found.owner.refusal) and found.matcher.is_aside(evidence.shape)
    return is_aside and not same_instructions(found.instructions, instructions_of(prompt))
