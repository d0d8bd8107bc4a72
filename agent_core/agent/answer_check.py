"""Whether what the model said is its answer, and which of the answer's figures no page bears out."""

import asyncio

from agent_core.agent import grounding, prompts
from agent_core.agent.answers import BadAnswer
from agent_core.agent.conversation import Conversation
from agent_core.agent.reasoning import without_reasoning
from agent_core.agent.setup import Setup
from agent_core.agent.written_calls import is_written_call
from agent_core.providers.writing import parse_arguments
from agent_core.runs.state import RunState
from policies.history import Reply, Result
from storage import queries
from storage.documents import Loader

TRY_SMALL_MODEL = "the model wrote a tool call as text: if it is a small one, try --small-model"


class AnswerCheck:
    def __init__(self, setup: Setup, state: RunState, conversation: Conversation) -> None:
        self._setup = setup
        self._state = state
        self._conversation = conversation
        self._may_question = setup.spec.small_model  # once: a small model often answers before it has looked
        self._may_advise = not setup.spec.small_model and setup.is_self_hosted

    def objection(self, text: str) -> str | None:
        """Why a reply with no tool call is not an answer, in words for the model."""
        text = without_reasoning(text)
        if self._setup.spec.small_model:
            return prompts.NOT_IN_FORM
        if not text.strip():
            return prompts.EMPTY
        if not is_written_call(text, self._conversation.preamble.tools):
            return None
        if self._may_advise:
            self._may_advise = False
            self._state.event("warning", TRY_SMALL_MODEL)
        return prompts.WRITTEN_CALL

    async def judge(self, given: object, call_id: str | None, may_go_on: bool) -> tuple[Result, str | None]:
        """What the model is told, and the answer if it is accepted."""
        try:
            accepted = self._setup.answer_form.accept(given)
        except BadAnswer as problem:
            return prompts.error(str(problem), call_id), None
        answer = self._setup.page.secrets.mask(accepted)
        words = await self._unverified(answer) if any(map(str.isdigit, answer)) else ()
        if words and self._may_question and may_go_on:
            self._may_question = False
            return prompts.error(prompts.unverified(words), call_id), None
        self._state.answer_checked(list(words))
        return Result(prompts.ANSWER_TAKEN, call_id), answer

    def summary_in(self, reply: Reply) -> str | None:
        """Models that were told to end with `finish` may hand their summary in that way too."""
        if [call.name for call in reply.calls] == [prompts.FINISH]:
            summary = (parse_arguments(reply.calls[0].arguments) or {}).get("answer")
        else:
            summary = None if reply.calls or self.objection(reply.text) else reply.text
        return without_reasoning(summary).strip() if isinstance(summary, str) else None

    async def _unverified(self, answer: str) -> tuple[str, ...]:
        """Pages come from the record, since the history loses them. The model's own words prove nothing."""
        writer, conversation = self._state.writer, self._conversation
        await writer.flush()
        loader, run_ids = Loader(writer.database), (*self._setup.spec.follows, self._state.run.id)
        actions = [action for run_id in run_ids for action in await queries.actions(writer.database, run_id)]
        pages = [await loader.document(text) for text in {action.text for action in actions} if text]
        results = (result for turn in conversation.history.turns for result in turn.results)
        told = [result.text for result in results if result.kind == "instruction"]
        return await asyncio.to_thread(
            grounding.unverified, answer, [conversation.preamble.system, *told, *pages]
        )
