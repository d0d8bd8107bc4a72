"""The agent: ask the model, do what it says, tell it what happened."""

from dataclasses import dataclass, replace

from agent_core.agent import prompts
from agent_core.agent.answers import BadAnswer
from agent_core.agent.browsing import Browsing
from agent_core.agent.caller import Answered, Caller
from agent_core.agent.checkpoints import Checkpoint, CheckpointKeeper
from agent_core.agent.conversation import Conversation
from agent_core.agent.setup import Setup
from agent_core.agent.steering import Steering
from agent_core.browser.pool import BrowserPool
from agent_core.providers.client import Client
from agent_core.providers.writing import parse_arguments
from agent_core.runs.limits import Purse
from agent_core.runs.recorder import Recorder
from policies.history import History, Reply, Result, Turn
from storage import queries
from storage.records import Status


@dataclass(frozen=True, slots=True)
class Ending:
    status: Status
    reason: str | None = None
    answer: str | None = None


@dataclass(frozen=True, slots=True)
class Shared:
    """What a runner lends to each of its agents."""

    pool: BrowserPool
    client: Client
    purse: Purse


class Agent:
    def __init__(
        self, setup: Setup, recorder: Recorder, steering: Steering, shared: Shared, saved: Checkpoint | None
    ) -> None:
        task = History.begin(setup.spec.task + setup.answer_form.instruction)
        start = saved or Checkpoint(prompts.preamble(recorder.run.id, setup.page), task, {}, None)
        self._is_resumed = saved is not None
        self._setup = setup
        self._recorder = recorder
        self._steering = steering
        self._conversation = Conversation(setup, recorder, start.preamble, start.history)
        self._conversation.previous_response = start.previous_response
        beside_record = recorder.writer.database.path.parent / "downloads" / recorder.run.id
        page = replace(setup.page, download_dir=setup.page.download_dir or beside_record)
        self._browsing = Browsing(shared.pool, page, recorder, start.browser)
        self._caller = Caller(
            shared.client, shared.purse, recorder, self._conversation, steering, setup.spec.stall_seconds
        )
        self._keeper = CheckpointKeeper(recorder)

    async def work(self) -> Ending:
        await self._open()
        while True:
            await self._steering.gate()
            for note in self._steering.take_notes():
                self._add(Turn.instruction(prompts.note(note)))
            run = self._recorder.run
            drift = run.drift
            if ending := await self._take(await self._caller.ask()):
                if ending.status == "limit":  # an answer that had to be asked for is no recovery
                    run.drift = drift
                return ending
            self._steering.react_to_drift()

    async def close(self) -> None:
        await self._browsing.close()

    async def _open(self) -> None:
        recorder, run = self._recorder, self._recorder.run
        if self._conversation.budget < self._setup.spec.history_budget:
            fitted = f"{self._conversation.budget:,} characters"
            recorder.event("choice", f"the history budget is lowered to {fitted}, to fit the model")
        if self._setup.model.prices is None:
            recorder.warn(
                "this model has no prices: only charges that the server states count toward a limit"
            )
        earlier = (
            await queries.actions(recorder.writer.database, run.id, run.calls) if self._is_resumed else []
        )
        position = earlier[-1].position + 1 if earlier else 0
        page = await self._browsing.open(position, prompts.RESUMED if self._is_resumed else "")
        await self._browsing.remember()
        self._add(Turn(None, (page,)))

    async def _take(self, answered: Answered) -> Ending | None:
        reply, stop = answered.reading.reply, answered.reading.stop
        if answered.kind == "compaction":
            self._conversation.compact(_summary_in(reply) if stop == "complete" else None)
            return None
        if stop == "refused":
            self._save()
            return Ending("failed", f"the model refused{f': {reply.text[:300]}' if reply.text else ''}")

        # A broken-off answer is worth having only where no better one can follow.
        if stop == "truncated" and (reply.calls or not answered.last_for):
            refusals = [prompts.error(prompts.CUT_OFF, call.id) for call in reply.calls]
            results, answer = refusals or [prompts.error(prompts.CUT_OFF)], None
        elif reply.calls and answered.last_for and all(call.name != prompts.FINISH for call in reply.calls):
            results, answer = [prompts.error(prompts.TOO_LATE, call.id) for call in reply.calls], None
        elif reply.calls:
            results, answer = await self._do_calls(reply)
        elif reply.text.strip():
            result, answer = self._judge(reply.text, None)
            results = [result]
        else:
            results, answer = [prompts.error(prompts.EMPTY)], None
        self._add(Turn(reply, tuple(results)))

        if answered.last_for:
            return Ending("limit", f"reached {answered.last_for}", answer)
        return None if answer is None else Ending("answered", None, answer)

    async def _do_calls(self, reply: Reply) -> tuple[list[Result], str | None]:
        """In order, up to the first error or answer."""
        results = [prompts.error(prompts.SKIPPED, call.id) for call in reply.calls]
        answer = None
        for position, call in enumerate(reply.calls):
            arguments = parse_arguments(call.arguments)
            if arguments is None:
                results[position] = prompts.error(prompts.MALFORMED, call.id)
            elif call.name == prompts.FINISH:
                results[position], answer = self._judge(arguments.get("answer"), call.id)
            else:
                if self._steering.will_hold:
                    self._save(Turn(reply, tuple(results)))
                    await self._steering.gate()
                # What a resumed run is told, should this process not live to say more.
                results[position] = prompts.error(prompts.UNKNOWN_OUTCOME, call.id)
                self._save(Turn(reply, tuple(results)))
                is_last = position == len(reply.calls) - 1
                results[position] = await self._browsing.act(position, call, arguments, last=is_last)
                await self._browsing.remember()
            if results[position].is_error or answer is not None:
                break
        return results, answer

    def _judge(self, given: object, call_id: str | None) -> tuple[Result, str | None]:
        try:
            answer = self._setup.answer_form.accept(given)
        except BadAnswer as problem:
            return prompts.error(str(problem), call_id), None
        return Result(prompts.ANSWER_TAKEN, call_id), self._setup.page.secrets.mask(answer)

    def _add(self, turn: Turn) -> None:
        self._conversation.add(turn)
        self._save()

    def _save(self, unfinished: Turn | None = None) -> None:
        conversation = self._conversation
        history = conversation.history.add(unfinished) if unfinished else conversation.history
        self._keeper.save(
            Checkpoint(conversation.preamble, history, conversation.previous_response, self._browsing.state)
        )


def _summary_in(reply: Reply) -> str | None:
    """Models that were told to end with `finish` may hand their summary in that way too."""
    if [call.name for call in reply.calls] == [prompts.FINISH]:
        answer = (parse_arguments(reply.calls[0].arguments) or {}).get("answer")
        return answer if isinstance(answer, str) else None
    return None if reply.calls else reply.text.strip()
