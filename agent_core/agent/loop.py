"""The agent: ask the model, do what it says, tell it what happened."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from agent_core.agent import prompts
from agent_core.agent.answer_check import AnswerCheck
from agent_core.agent.browsing import Browsing
from agent_core.agent.caller import Answered, Caller
from agent_core.agent.checkpoints import Checkpoint, CheckpointKeeper
from agent_core.agent.conversation import Conversation
from agent_core.agent.outside_tools import OutsideTool
from agent_core.agent.replaying import Player
from agent_core.agent.setup import Setup
from agent_core.agent.small_model import as_tool_call
from agent_core.agent.steering import Steering
from agent_core.agent.toolbox import Toolbox
from agent_core.browser.pool import BrowserPool
from agent_core.models.server import ask_server
from agent_core.providers.client import Client
from agent_core.providers.writing import parse_arguments
from agent_core.runs import stops
from agent_core.runs.ledger import Ledger
from agent_core.runs.miss_tracker import MissTracker
from agent_core.runs.stops import Stop
from policies.history import History, Reply, Result, Turn
from storage import queries
from storage.records import Json

MOST_UNUSABLE_REPLIES = 5  # in a row


@dataclass(frozen=True, slots=True)
class Ending:
    stop: Stop
    answer: str | None = None


@dataclass(frozen=True, slots=True)
class Shared:
    """What a runner lends to each of its agents."""

    pool: BrowserPool
    client: Client | None  # None for a replay with no model
    tools: Mapping[str, OutsideTool]
    cache: bool  # runs may read each other's cached prompt, which would blur a comparison


class Agent:
    def __init__(
        self,
        setup: Setup,
        steering: Steering,
        ledger: Ledger,
        shared: Shared,
        saved: Checkpoint | None,
        misses: MissTracker,
    ) -> None:
        state = steering.state
        task = History.begin(setup.spec.task + setup.answer_form.instruction)
        run_id = None if shared.cache else state.run.id
        outside = [tool.spec | {"name": name} for name, tool in shared.tools.items()]
        start = saved or Checkpoint(prompts.preamble(run_id, setup.page, setup.spec, outside), task, {}, None)
        self._is_resumed = saved is not None
        self._setup = setup
        self._state = state
        self._steering = steering
        self._conversation = Conversation(
            setup, state, misses, start.preamble, start.history, start.adaptations
        )
        self._conversation.previous_response = start.previous_response
        beside_record = state.writer.database.path.parent / "downloads" / state.run.id
        page = replace(setup.page, download_dir=setup.page.download_dir or beside_record)
        page = replace(page, approval=self._approval if setup.spec.approve else None)
        self._toolbox = Toolbox(setup, state, page.approval, shared.tools, start.preamble.tools)
        self._browsing = Browsing(shared.pool, page, state, start.browser)
        self._caller = shared.client and Caller(
            shared.client, ledger, self._conversation, steering, setup.spec.stall_seconds
        )
        self._keeper = CheckpointKeeper(state)
        self._answers = AnswerCheck(setup, state, self._conversation)
        self._unusable_replies = 0
        self._under_way: tuple[Turn, int] | None = None  # with the position of the call that is being made

    async def work(self) -> Ending:
        if stop := await self._open():
            return Ending(stop)
        assert self._caller
        while True:
            await self._steering.wait_if_paused()
            for note in self._steering.take_notes():
                self._add(Turn.instruction(prompts.note(note)))
            if ending := await self._take(await self._caller.ask()):
                return ending
            self._steering.react_to_drift()

    async def close(self) -> None:
        await self._browsing.close()

    async def _open(self) -> Stop | None:
        """Gives a stop if a routine leaves nothing for a model to do."""
        state, run = self._state, self._state.run
        await self._fit_to_server()
        if self._setup.spec.has_model and self._conversation.budget < self._setup.spec.history_budget:
            fitted = f"{self._conversation.budget:,} characters"
            state.event("choice", f"the history budget is lowered to {fitted}, to fit the model")
        if self._setup.model.prices is None:
            state.warn("this model has no prices: only charges that the server states count toward a limit")
        self._toolbox.warn_of_missing()
        earlier = await queries.actions(state.writer.database, run.id, run.calls) if self._is_resumed else []
        position = earlier[-1].position + 1 if earlier else 0
        lead = prompts.FOLLOWED if self._setup.spec.follows and not run.calls else prompts.RESUMED
        page = await self._browsing.open(position, lead if self._is_resumed else "")
        spec, turn, stop = self._setup.spec, Turn(None, (page,)), None
        if spec.routine and not self._is_resumed:
            turn, stop = await Player(spec, self._browsing, self._steering, page).play()
        if spec.has_model:
            await self._browsing.remember()
            self._add(turn)
        return stop

    async def _fit_to_server(self) -> None:
        setup, account = self._setup, self._setup.account
        if account.base_url and setup.is_self_hosted and setup.spec.sandbox is None:
            self._state.doing("asking the server about the model")
            if served := await ask_server(account.base_url, account.key, setup.model.name.name):
                self._conversation.fit_to(served)

    async def _take(self, answered: Answered) -> Ending | None:
        reply, stop = answered.reading.reply, answered.reading.stop
        if self._setup.spec.small_model:
            reply = as_tool_call(reply, f"call_{self._state.run.calls}")
        if answered.kind == "compaction":
            self._conversation.compact(self._answers.summary_in(reply) if stop == "complete" else None)
            return None
        if stop == "refused":
            self._save()
            why = answered.reading.refusal or reply.text
            return Ending(stops.REFUSED(f": {why[:300]}" if why else ""))

        objection = None if reply.calls else self._answers.objection(reply.text)
        may_go_on = not answered.last_for
        # A broken-off answer is worth having only where no better one can follow.
        if stop == "truncated" and (reply.calls or may_go_on):
            refusals = [prompts.error(prompts.CUT_OFF, call.id) for call in reply.calls]
            results, answer = refusals or [prompts.error(prompts.CUT_OFF)], None
        elif reply.calls and answered.last_for and all(call.name != prompts.FINISH for call in reply.calls):
            results, answer = [prompts.error(prompts.TOO_LATE, call.id) for call in reply.calls], None
        elif reply.calls:
            results, answer = await self._do_calls(reply, may_go_on)
        elif objection:
            results, answer = [prompts.error(objection)], None
        else:
            result, answer = await self._answers.judge(reply.text, None, may_go_on)
            results = [result]
        self._add(Turn(reply, tuple(results)))

        if answered.last_for:
            return Ending(answered.last_for, answer)
        if answer is not None:
            return Ending(stops.ANSWERED(), answer)
        is_unusable = stop == "truncated" or objection or _is_malformed(reply)
        self._unusable_replies = self._unusable_replies + 1 if is_unusable else 0
        if self._unusable_replies == MOST_UNUSABLE_REPLIES:
            return Ending(stops.NO_USABLE_REPLY(MOST_UNUSABLE_REPLIES))
        return None

    async def _do_calls(self, reply: Reply, may_go_on: bool) -> tuple[list[Result], str | None]:
        """In order, up to the first error or answer."""
        results = [prompts.error(prompts.SKIPPED, call.id) for call in reply.calls]
        answer = None
        for position, call in enumerate(reply.calls):
            arguments = parse_arguments(call.arguments)
            if arguments is None:
                results[position] = prompts.error(prompts.MALFORMED, call.id)
            elif call.name == prompts.FINISH:
                results[position], answer = await self._answers.judge(
                    arguments.get("answer"), call.id, may_go_on
                )
            else:
                if self._steering.will_hold:
                    self._save(Turn(reply, tuple(results)))
                    await self._steering.wait_if_paused()
                # What a resumed run is told, should this process not live to say more.
                unknown = (
                    prompts.UNKNOWN_TOOL_OUTCOME if self._toolbox.takes(call) else prompts.UNKNOWN_OUTCOME
                )
                results[position] = prompts.error(unknown, call.id)
                self._under_way = Turn(reply, tuple(results)), position
                self._save(self._under_way[0])
                results[position] = await self._act(reply, position, arguments)
                self._under_way = None
            if results[position].is_error or answer is not None:
                break
        return results, answer

    async def _act(self, reply: Reply, position: int, arguments: Json) -> Result:
        call, *later = reply.calls[position:]
        if self._toolbox.takes(call):
            return await self._toolbox.act(position, call, arguments)
        result = await self._browsing.act(
            position, call, arguments, last=all(map(self._toolbox.takes, later))
        )
        await self._browsing.remember()
        return result

    async def _approval(self, action: str) -> bool:
        """A run that stops during the wait knows, when it is resumed, that the action was not done."""
        if not self._under_way:  # the start page, or a routine's step
            return await self._steering.approval(action)
        turn, position = self._under_way
        results = list(turn.results)
        results[position] = prompts.error(prompts.not_approved(action), results[position].call_id)
        self._save(replace(turn, results=tuple(results)))
        is_approved = await self._steering.approval(action)
        self._save(turn)
        await self._state.flush()
        return is_approved

    def _add(self, turn: Turn) -> None:
        self._conversation.add(turn)
        self._save()

    def _save(self, unfinished: Turn | None = None) -> None:
        conversation = self._conversation
        history = conversation.history.add(unfinished) if unfinished else conversation.history
        self._keeper.save(
            Checkpoint(
                conversation.preamble,
                history,
                conversation.previous_response,
                self._browsing.saved,
                conversation.writer.adaptations,
            )
        )


def _is_malformed(reply: Reply) -> bool:
    return bool(reply.calls) and parse_arguments(reply.calls[0].arguments) is None
