"""Fitting a proxied call to the limits: what it reserves, and the edits that hold it to that."""

from dataclasses import dataclass, replace
from decimal import Decimal

from agent_core.providers import objections
from agent_core.providers.blocks import LARGE_FILE_TOKENS
from agent_core.proxy.outgoing import Outgoing
from agent_core.proxy.runs import Conversation
from agent_core.runs import limits
from agent_core.runs.admission import LEAST_OUTPUT, NoRoom
from agent_core.runs.stops import Stop
from agent_core.runs.worst_case import WorstCase
from storage.records import Json, Tokens

LONGEST_REPLY = 128_000  # of a model whose own maximum is not known
MARGIN = 1.05
MOST_ADAPTATIONS = 3


@dataclass(slots=True)
class Quirks:
    """What the upstream has shown, for one model."""

    most_output: int | None = None
    limit_field: str | None = None
    gives_usage_if_asked: bool = True
    most_unseen: int = 0  # the most tokens that it has counted beyond what a request showed


class Allowance:
    """One call's. It changes the request only under a limit on cost or tokens."""

    def __init__(
        self, outgoing: Outgoing, conversation: Conversation, quirks: Quirks, *, is_compaction: bool
    ) -> None:
        self.hides_usage = False  # the proxy asked for it, and the client did not
        self._outgoing, self._conversation, self._quirks = outgoing, conversation, quirks
        request = self._request = outgoing.request
        self._capping, traits = request.api.capping, request.model.traits
        self._replies = self._capping.replies(request.body)
        self._can_lower = outgoing.can_change and not is_compaction
        longest = traits.longest_reply or min(traits.window, LONGEST_REPLY)
        unstated = traits.max_output if is_compaction else longest
        self._asked = unstated if request.output_limit is None else request.output_limit
        self._unseen = self._unseen_tokens()
        self._limit: int | None = None  # on each reply, if the proxy sets one
        self._adaptations = 0
        self._edit = self._edited

    @property
    def least_output(self) -> int:
        least = max(LEAST_OUTPUT, self._capping.least_output(self._request.body))
        return self._replies * (least if self._can_lower else self._asked)

    @property
    def can_adapt(self) -> bool:
        return bool(self._limit or self.hides_usage) and self._adaptations < MOST_ADAPTATIONS

    @property
    def _is_size_unknown(self) -> bool:
        return self._unseen >= LARGE_FILE_TOKENS

    def _unseen_tokens(self) -> int:
        request, previous = self._request, self._conversation.misses.previous
        link = request.api.chain.link_of(request.body)
        if self._capping.adds_input(request.body) or (link and link not in self._conversation.chain):
            return LARGE_FILE_TOKENS
        files = [block for block in request.prompt.blocks if block.unseen]
        counted = {block.digest for block in previous.prompt.blocks} if files and previous else set()
        return sum(block.unseen for block in files if block.digest not in counted)

    def worst_case(self) -> WorstCase:
        ledger, misses = self._conversation.owner.ledger, self._conversation.misses
        worst = ledger.worst_case(self._request, misses, self._replies * self._asked)
        if not self._is_size_unknown:
            return replace(worst, prompt=worst.prompt + self._unseen)
        prompt = worst.prompt + max(LARGE_FILE_TOKENS, self._quirks.most_unseen)
        return replace(worst, prompt=prompt, unbounded=max(0, self._request.model.traits.window - prompt))

    def hold_to(self, admitted: WorstCase) -> None:
        state, request = self._conversation.owner.state, self._request
        in_force = limits.in_force(state.run, state.total)
        if not any(limit.counts_output(admitted) for limit, _ in in_force):
            return
        # Where the model's maximum is only assumed, a server might refuse a limit that high.
        lacks_limit = request.output_limit is None and request.model.traits.longest_reply
        if self._can_lower and (admitted.lowered_by or lacks_limit):
            self._limit = admitted.output // self._replies
        self._apply()

    def adapt(self, objection: str) -> bool:
        """Meet the server's objection to one of these edits. Says whether there is a new request to send."""
        sent, quirks, api = self._outgoing.request, self._quirks, self._request.api
        added = sent.body.keys() - self._request.body.keys()
        named = objections.refused_field(objection, added)
        self._adaptations += 1
        if self.hides_usage and ("stream_options" in objection or "include_usage" in objection):
            quirks.gives_usage_if_asked = False
        elif self._limit and self._request.output_limit is None and "context" in objection:
            if not objections.is_about_output_size(objection):
                return False
            self._limit = None  # the window holds the reply to less than was reserved
        elif self._limit and (most := objections.lower_output_limit(objection, sent.output_limit or 0)):
            quirks.most_output = most
        elif named in api.output_limit_fields and not objections.is_about_output_size(objection):
            quirks.limit_field = next((name for name in api.output_limit_fields if name != named), None)
        else:
            return False
        self._outgoing.undo(self._edit)
        self._apply()
        return self._outgoing.request.body != sent.body

    def _apply(self) -> None:
        body = self._outgoing.request.body
        lacks_usage = self._quirks.gives_usage_if_asked and self._capping.with_usage(body) != body
        self.hides_usage = lacks_usage and self._outgoing.can_change
        self._outgoing.change(self._edit)

    def _edited(self, body: Json) -> Json:
        if self.hides_usage:
            body = self._capping.with_usage(body)
        if self._limit is None:
            return body
        api, quirks = self._request.api, self._quirks
        limit = min(self._limit, quirks.most_output or self._limit)
        usual = quirks.limit_field or self._capping.limit_field(self._request.model)
        stated = api.output_limits(body) or {usual or api.output_limit_fields[0]: limit}
        lowered = {name: min(limit, given) for name, given in stated.items()}
        return self._capping.within_limit(body | lowered, limit)

    def note_count(self, tokens: Tokens) -> None:
        if self._is_size_unknown:
            unseen = int(MARGIN * tokens.prompt) - self._request.prompt.tokens
            self._quirks.most_unseen = max(self._quirks.most_unseen, unseen)

    def stop_for_cut_reply(self, admitted: WorstCase) -> Stop | None:
        """For a reply that ran into its output limit. None if that was not lowered to fit a limit of ours."""
        limit, stop = self._outgoing.request.output_limit, admitted.lowered_by
        if stop and limit == admitted.output // self._replies:
            return replace(stop, words=f"{stop.words}, which cut a reply short at {limit:,} tokens")
        return None

    def stop_for(self, refused: NoRoom) -> Stop:
        """With the figures that show why the call does not fit."""
        limit, call = refused.limit, refused.call
        if not limit.counts_output(call):
            return refused.stop
        needed = limit.of_call(call)
        form = "${:,.4f}" if isinstance(needed, Decimal) else "{:,}"
        words = (
            f"the next call could pass {limit.template.format(refused.amount)}: "
            f"{form.format(refused.used)} is spent or reserved, and the call needs {form.format(needed)} "
            f"for up to {call.prompt:,} tokens of prompt and {call.output:,} of output"
        )
        if self._unseen:
            words += "; the request does not show the size of a file, a history or a hosted tool's results"
        if not self._outgoing.can_change:
            words += "; the request is signed, so its output limit cannot be lowered"
        return replace(refused.stop, words=words)
