"""A run's history under its policy: from what has happened so far to the next request."""

import json
import time
from dataclasses import dataclass, replace
from math import inf

from agent_core.agent import truncation
from agent_core.agent.setup import Setup
from agent_core.agent.small_model import SmallModelWriter
from agent_core.analysis.misses import Sent
from agent_core.models.families import UNKNOWN_WINDOW
from agent_core.models.server import Served
from agent_core.providers.requests import Request, RequestWriter
from agent_core.providers.writing import Adaptations, Preamble
from agent_core.runs.miss_tracker import MissTracker
from agent_core.runs.state import RunState
from policies import compaction, screenshots
from policies.conditions import Conditions
from policies.history import History, Result, Turn
from policies.plan import Plan, plan
from policies.prompt import text_tokens
from storage.records import Call, Json, Pruned

SCALE_RANGE = (0.5, 4.0)  # beyond this the provider's count says more about its overhead than about our text
SHRINK = 0.7
THINKING_LOST = (
    "this model ties its thinking to the history, so each prune also drops the thinking after it; "
    "what can be read of it is kept as text"
)
NO_SCREENSHOTS = "Screenshots cannot be shown to you, so work from the text of the page."
MARKERS_IGNORED = "the server accepts our cache markers but stores nothing at them"


@dataclass(frozen=True, slots=True)
class Draft:
    """A request that is ready to go. The history changes only once it has been answered."""

    plan: Plan
    request: Request
    pruned: Pruned | None


class Conversation:
    def __init__(
        self,
        setup: Setup,
        state: RunState,
        misses: MissTracker,
        preamble: Preamble,
        history: History,
        adaptations: Adaptations | None = None,
    ) -> None:
        self.preamble = preamble
        self.history = history
        self.previous_response: Json = {}
        self.traits = setup.model.traits  # lowered if the provider refuses a request as too big
        self._setup = setup
        self._state = state
        self.misses = misses
        self.writer = (
            SmallModelWriter(setup.model, preamble, adaptations, setup.answer_form.embeddable_schema)
            if setup.spec.small_model
            else RequestWriter(setup.model, preamble, adaptations)
        )
        self._served_traits = self.traits
        self._last_whole: Sent | None = misses.previous  # the latest prompt that the server read all of
        self._told_of_truncation = False
        self._fixed_tokens = text_tokens(preamble.system + json.dumps(preamble.tools, separators=(",", ":")))
        self._hits: tuple[bool, ...] = ()
        self._markers_write = True
        self._compacted: Pruned | None = None  # not yet reported with a call
        self._summary_failed = False
        self._told_of_thinking = False

    @property
    def budget(self) -> int:
        setup = self._setup
        return setup.policy.fitted_budget(setup.spec.history_budget, self._served_traits, self._fixed_tokens)

    def fit_to(self, served: Served) -> None:
        """A smaller window in the config stands."""
        known = self.traits.window
        if served.window and (known == UNKNOWN_WINDOW or served.window < known):
            self.traits = self._served_traits = replace(self.traits, window=served.window)
            self._state.event(
                "choice", f"{served.server} gives the model a window of {served.window:,} tokens"
            )
        sends_images = self._setup.spec.screenshots != "off" and not self.writer.adaptations.text_only
        if served.sees_images is False and sends_images:
            self.writer.adaptations.text_only = True
            self._state.event(
                "choice", f"{served.server} says the model takes only text, so it gets no screenshots"
            )
            self.add(Turn.instruction(NO_SCREENSHOTS))

    def add(self, turn: Turn) -> None:
        self.history = self.history.add(turn)
        if self.writer.adaptations.text_only:
            self.history = replace(screenshots.keep_newest(self.history, 0), tail_image=None)

    def draft(self, closing: str | None = None) -> Draft:
        # Not as an instruction, which would outlast the note that lifts it on a resume.
        history = self.history.add(Turn(None, (Result(closing),))) if closing else self.history
        conditions = self._conditions()
        if closing == compaction.REQUEST:
            conditions = compaction.while_summarising(conditions)
        planned = plan(self._setup.policy, history, conditions)
        request = self.writer.write(planned, self.traits.output_allowance, self.previous_response)
        return Draft(planned, request, _pruned(planned) or self._compacted)

    def with_output(self, draft: Draft, tokens: int) -> Request:
        if tokens == self.traits.output_allowance:
            return draft.request
        return self.writer.write(draft.plan, tokens, self.previous_response)

    def answered(self, draft: Draft, call: Call, response: Json) -> None:
        self.previous_response = {key: response[key] for key in ("id", "image") if key in response}
        self._compacted = None
        self._learn_from_counters(call)
        self._check_for_truncation()
        if call.kind == "step":
            self.history = draft.plan.history
        if draft.plan.prune and draft.plan.prune.chars:
            self._summary_failed = False
        if draft.plan.thinking_dropped and not self._told_of_thinking:
            self._told_of_thinking = True
            self._state.event("warning", THINKING_LOST)

    def _check_for_truncation(self) -> None:
        sent = self.misses.previous
        if not (sent and self._setup.is_self_hosted and truncation.is_truncated(sent, self._last_whole)):
            self._last_whole = sent
        elif not self._told_of_truncation:
            self._told_of_truncation = True
            self._state.warn(truncation.warning(sent))

    def _learn_from_counters(self, call: Call) -> None:
        if call.n == 1 or not call.tokens.cache_reported or (call.miss and call.miss.cause != "provider"):
            return
        self._hits = (*self._hits, call.miss is None)
        # A chance miss writes the prefix again. One that writes nothing shows that the markers are ignored.
        is_unwritten = call.miss and not call.tokens.cache_write
        if is_unwritten and self._markers_write and self.traits.cache.style == "breakpoints":
            self._markers_write, self._hits = False, ()
            is_adaptive = self._setup.policy.choose(self._conditions()) is not None
            advice = "" if is_adaptive else "; --policy auto would go back to implicit mode"
            self._state.event("warning", MARKERS_IGNORED + advice)

    def adapt(self, objection: str, draft: Draft) -> bool:
        """Whether there is a way to meet the server's objection. If so, the rest of the run goes that way."""
        had_screenshots = not self.writer.adaptations.text_only
        if change := self.writer.adapt(objection, draft.request):
            self._state.warn(change)
        if had_screenshots and self.writer.adaptations.text_only:
            self.add(Turn.instruction(NO_SCREENSHOTS))
        return change is not None

    def shrink(self, draft: Draft, *, in_bytes: bool) -> None:
        """The provider's limit is lower than we knew: plan for less than the request that it refused."""
        shown = draft.plan.history
        if in_bytes:
            size = shown.chars + sum(len(image.base64) for image in shown.images)
            self.traits = replace(self.traits, max_body_bytes=int(size * SHRINK))
        else:
            asked = self._conditions().tokens(shown) + self.traits.output_allowance
            self.traits = replace(self.traits, window=int(asked * SHRINK))

    @property
    def needs_summary(self) -> bool:
        compacts = self._setup.policy.compacts
        return compacts and not self._summary_failed and compaction.is_due(self.history, self._conditions())

    def compact(self, summary: str | None) -> None:
        if not summary:
            self._summary_failed = True
            self._state.event("warning", "the model gave no whole summary, so old text will be trimmed")
            return
        before, conditions = self.history, self._conditions()
        self.history = after = compaction.compacted(before, summary, self.traits)
        self._compacted = Pruned(
            "replaced by a summary",
            len(before.images) - len(after.images),
            max(0, before.chars - after.chars),
            before.thinking_blocks - after.thinking_blocks,
            conditions.tokens(before),
            conditions.tokens(after),
        )
        self._state.event("compaction", f"summarised {before.chars:,} characters in {len(summary):,}")

    def _conditions(self) -> Conditions:
        run, previous = self._state.run, self._last_whole
        least, most = SCALE_RANGE
        return Conditions(
            self.traits,
            self.budget,
            self._fixed_tokens,
            token_scale=min(most, max(least, previous.scale)) if previous else 1.0,
            screenshot_every_step=self._setup.spec.screenshots == "every-step"
            and not self.writer.adaptations.text_only,
            calls_made=run.calls,
            calls_left=None if run.limits.steps is None else run.limits.steps - run.calls,
            cache_is_cold=time.time() > (run.cache_expires_at or inf),
            hits=self._hits,
            markers_write=self._markers_write and not self.writer.adaptations.lost_breakpoints,
        )


def _pruned(planned: Plan) -> Pruned | None:
    if (prune := planned.prune) is None:
        return None
    return Pruned(
        prune.reason,
        prune.screenshots,
        prune.chars,
        planned.thinking_dropped,
        prune.tokens_before,
        prune.tokens_after,
    )
