"""A recorded call's prompt, block by block: what the cache held of it, and where it first changed."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal

from agent_core.analysis.misses import TOLERANCE, has_extra_block
from agent_core.errors import SetupError
from agent_core.providers.api import Api
from agent_core.providers.registry import APIS, api_named
from policies.prompt import Block, Prompt
from storage.database import Database
from storage.documents import Loader
from storage.records import Call, Json, Run

Billing = Literal["read", "partly read", "written", "uncached", "unknown"]
LOOK_BACK = 8  # calls, for the one that a proxied call continues: a run may hold several conversations
ESTIMATE_ERROR = 0.35  # how far our count of a prefix's tokens may be from the provider's


@dataclass(frozen=True, slots=True)
class RecordedPrompt:
    call: Call
    prompt: Prompt
    is_whole: bool  # if not, the provider added a history that was never recorded

    @property
    def marker_ends(self) -> list[int]:
        """How many blocks come before each cache marker."""
        return [end for end, block in enumerate(self.prompt.blocks, 1) if block.marker]


@dataclass(frozen=True, slots=True)
class MarkedPrompt:
    current: RecordedPrompt
    previous: RecordedPrompt | None
    shared: int  # leading blocks that both have
    sizes: list[int]  # each block's tokens, estimated
    billing: list[Billing]

    @property
    def first_change(self) -> int | None:
        """None if the prompt only grew; its length if it was only cut short."""
        return self.shared if self.previous and self.shared < len(self.previous.prompt.blocks) else None

    @property
    def was_added(self) -> bool:
        """Whether the first changed block took the place of none."""
        return self.previous is not None and has_extra_block(self.current.prompt, self.previous.prompt)

    @property
    def removed(self) -> Sequence[Block]:
        """The earlier call's blocks that are gone at the first change, where no other took their place."""
        if not self.previous:
            return ()
        before, now = self.previous.prompt, self.current.prompt
        if self.shared == len(now.blocks):
            return before.blocks[self.shared :]
        names = [name for name, size in before.sources for _ in range(size)][self.shared :]
        here = now.where(self.shared)
        if here in names:
            return before.blocks[self.shared :][: names.index(here)]
        # The earlier prompt has no such part, so only the rest of the part before it can be gone.
        return before.blocks[self.shared :][: names.count(now.where(self.shared - 1))]


class Prompts:
    """Reads one run's prompts. It holds all that it has read, so keep it no longer than needed."""

    def __init__(self, database: Database, run: Run, calls: Sequence[Call]) -> None:
        self._loader, self._run, self._calls = Loader(database), run, calls

    async def recorded(self, call: Call) -> RecordedPrompt:
        if call.request is None:
            late = call.state == "pending" and self._run.is_live
            raise SetupError("its prompt is not stored yet" if late else "no content was kept for this call")
        body = await self._loader.document(call.request)
        try:
            api = await self._api_of(call, body)
            chain, link = api.chain(), api.chain.link_of(body)
            linked = self._earlier(call) if link else []
            for earlier in linked:
                detail = await self._loader.document(earlier.detail) if earlier.detail else {}
                sent = await self._loader.document(earlier.request) if earlier.request else {}
                chain.add(sent, detail.get("response") or {})
            prompt = api.prompt_reader().read(chain.whole(body))
        except (AttributeError, TypeError, KeyError, ValueError) as error:  # any client may have written it
            hint = f"`cachewatch show {call.run_id} --request {call.n}` prints it"
            raise SetupError(f"its request is not in the form that the API takes: {hint}") from error
        return RecordedPrompt(call, prompt, link is None or link in chain)

    async def marked(self, call: Call) -> MarkedPrompt:
        current = await self.recorded(call)
        previous = await self._continued_by(current)
        shared = current.prompt.shared_blocks(previous.prompt) if previous else 0
        ends = _token_ends(current, previous, shared)
        sizes = [round(end - start) for start, end in pairwise(ends)]
        return MarkedPrompt(current, previous, shared, sizes, _billing(current, previous, shared, ends))

    async def _api_of(self, call: Call, body: Json) -> Api:
        if call.detail:
            return api_named((await self._loader.document(call.detail))["api"])
        # A call in flight has no detail yet, which is what names its API.
        fitting = [api for api in APIS if api.history_field in body] or APIS
        prefix = (call.model or self._run.model).partition(":")[0]
        return next((api for api in fitting if api.provider.prefix == prefix), fitting[-1])

    def _earlier(self, call: Call) -> list[Call]:
        return [one for one in self._calls if one.n < call.n and one.state == "done" and one.request]

    async def _continued_by(self, current: RecordedPrompt) -> RecordedPrompt | None:
        """The latest call that this one extends or missed, else the one that it is most like."""
        best, most_shared, miss = None, -1, current.call.miss
        for call in self._earlier(current.call)[::-1][: LOOK_BACK if self._run.source == "proxy" else 1]:
            try:
                earlier = await self.recorded(call)
            except SetupError:
                continue
            shared = current.prompt.shared_blocks(earlier.prompt)
            places = earlier.prompt.where(shared), current.prompt.where(shared)
            if shared == len(earlier.prompt.blocks) or (miss and miss.where in places):
                return earlier if shared > most_shared else best
            if shared > most_shared:
                best, most_shared = earlier, shared
        return best


def _token_ends(current: RecordedPrompt, previous: RecordedPrompt | None, shared: int) -> list[float]:
    """How many tokens the first 0, 1, 2… blocks hold: our estimates, stretched to the provider's counts."""
    estimates = [0, *accumulate(block.tokens for block in current.prompt.blocks)]
    if not _is_counted(current):
        return [float(estimate) for estimate in estimates]
    counted = _counted_prefixes(current)
    if previous and _is_counted(previous):
        counted = {end: size for end, size in _counted_prefixes(previous).items() if end <= shared} | counted
    ends = [0.0]
    for end, size in sorted(counted.items()):
        start, before = len(ends) - 1, ends[-1]
        added = max(0, min(size, current.call.tokens.prompt) - before)
        scale = added / max(1, estimates[end] - estimates[start])
        ends += [
            before + (estimate - estimates[start]) * scale for estimate in estimates[start + 1 : end + 1]
        ]
    return ends


def _is_counted(recorded: RecordedPrompt) -> bool:
    return recorded.is_whole and recorded.call.state == "done" and recorded.call.tokens.prompt > 0


def _counted_prefixes(recorded: RecordedPrompt) -> dict[int, int]:
    """The provider counts the whole prompt, and what it wrote ends at the last marker."""
    tokens, markers = recorded.call.tokens, recorded.marker_ends
    is_known = markers and tokens.cache_write and not recorded.prompt.implicit
    written = {markers[-1]: tokens.cache_read + tokens.cache_write} if is_known else {}
    return written | {len(recorded.prompt.blocks): tokens.prompt}


def _billing(
    current: RecordedPrompt, previous: RecordedPrompt | None, shared: int, ends: list[float]
) -> list[Billing]:
    tokens, count = current.call.tokens, len(ends) - 1
    if not (_is_counted(current) and tokens.cache_reported and count):
        return ["unknown"] * count
    markers = current.marker_ends + [
        end for end in (previous.marker_ends if previous else ()) if end <= shared
    ]

    def blocks_in(size: int) -> int:
        """A cached prefix ends at a marker if one is near, else at the nearest block's end."""
        near = [end for end in markers if abs(ends[end] - size) <= size * ESTIMATE_ERROR]
        return min(near or range(count, -1, -1), key=lambda end: abs(ends[end] - size)) if size else 0

    read = blocks_in(tokens.cache_read)
    if previous and ends[shared] >= tokens.cache_read - TOLERANCE:
        read = min(
            read, shared
        )  # our estimates cannot tell small blocks apart, but a changed one was not read
    written = blocks_in(tokens.cache_read + tokens.cache_write) if tokens.cache_write else read
    # A cache that needs no markers can end inside a block.
    is_split = not markers and tokens.cache_read and abs(ends[read] - tokens.cache_read) > TOLERANCE
    if is_split:
        read = min(count, bisect_left(ends, tokens.cache_read)) - 1
    billing: list[Billing] = [
        "read" if place < read else "written" if place < written else "uncached" for place in range(count)
    ]
    if is_split:
        billing[read] = "partly read"
    return billing
