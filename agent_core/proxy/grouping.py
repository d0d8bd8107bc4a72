"""Finding the conversation that a request belongs to, in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice

from agent_core.proxy.index import Index
from agent_core.proxy.matching import Match, Shape
from agent_core.proxy.runs import Conversation, ProxiedRun, instructions_of
from agent_core.runs.tags import Tags
from policies import cache_rules
from policies.prompt import Prompt
from policies.traits import CacheRules

MOST_CONVERSATIONS = 500  # of live and closed runs, and as many again of stopped ones
MOST_BYTES = 512_000_000
REPEAT_SECONDS = 30.0  # after this much quiet, a stopped run's opening request starts a new run
MOST_COMPARED = 16  # of a named run's system prompts, word by word


@dataclass(frozen=True, slots=True)
class Evidence:
    shape: Shape
    model: str
    name: str | None
    tags: Tags  # they keep runs apart, and never join them
    link: str | None  # previous_response_id, or the provider's id for the conversation
    is_retry: bool  # by the SDK's own word
    client: str | None = None  # the library that sent it


class Conversations:
    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._known: dict[Conversation, None] = {}  # the least recently seen first
        self._index = Index()

    def continued_by(self, evidence: Evidence, now: float) -> Conversation | None:
        keys = None if evidence.link else evidence.shape.keys()
        candidates = (
            known
            for known in (reversed(self._known) if keys is None else self._index.find(keys))
            if known.owner.run.tags == evidence.tags and evidence.name in (None, known.owner.name)
        )
        if evidence.link:  # such a request holds only its newest turn, which says nothing about whose it is
            return next((known for known in candidates if evidence.link in known.links), None)
        ranked = [
            (_rank(known, match, evidence), known)
            for known in candidates
            if (
                match := known.matcher.match(evidence.shape, takes_repeat=_takes_repeat(known, evidence, now))
            )
        ]
        return max(ranked, key=lambda pair: pair[0])[1] if ranked else None

    def run_named(self, name: str, tags: Tags, now: float) -> ProxiedRun | None:
        """A name is free again once its run has ended, and has been left alone for the idle time."""
        owners = (known.owner for known in reversed(self._known))
        owner = next((owner for owner in owners if owner.name == name and owner.run.tags == tags), None)
        if owner and (owner.run.is_live or now - owner.seen_at < self._idle_seconds):
            return owner
        return None

    def of(self, owner: ProxiedRun) -> list[Conversation]:
        """The latest first."""
        return [known for known in reversed(self._known) if known.owner is owner]

    def nearest(self, owner: ProxiedRun, prompt: Prompt) -> Conversation | None:
        """In a named run, the call that a request with no history of its own should have read from."""

        def is_own(known: Conversation) -> bool:
            return known.owner is owner and known.misses.previous is not None

        wanted = instructions_of(prompt)
        exact = filter(is_own, self._index.find([hash(wanted)]))
        latest = islice(filter(is_own, reversed(self._known)), MOST_COMPARED)
        return next(
            (known for known in chain(exact, latest) if same_instructions(known.instructions, wanted)), None
        )

    def repeated_by(self, key: bytes, rules: CacheRules, now: float) -> Conversation | None:
        """Where this very request has been answered, and should have left an entry in the cache."""
        for known in self._index.find([key]):
            if known.request_key == key and known.matcher.is_answered and (sent := known.misses.previous):
                is_cached = cache_rules.writes(sent.prompt, rules) and now - sent.at < sent.lifetime(rules)
                return known if is_cached else None
        return None

    def touch(self, conversation: Conversation, now: float) -> None:
        conversation.seen_at = conversation.owner.seen_at = now
        self._known.pop(conversation, None)
        self._known[conversation] = None
        self._index.update(conversation)

    def trim(self) -> set[ProxiedRun]:
        """Forget the oldest conversations beyond the bounds; give the runs that are left with none."""
        stopped = [known for known in self._known if known.owner.refusal and not known.calls_out]
        for known in stopped:
            if known.size:
                known.forget_content()
        others = [known for known in self._known if not known.owner.refusal]
        gone = [*stopped[:-MOST_CONVERSATIONS], *_beyond_bounds(others)]
        for known in gone:
            del self._known[known]
            self._index.remove(known)
        return {known.owner for known in gone} - {known.owner for known in self._known}


def _rank(known: Conversation, match: Match, evidence: Evidence) -> tuple[float, ...]:
    """Of twins that cannot be told apart, one that is free to go on is taken."""
    likeness = (match.shared_start, known.owner.run.model == evidence.model, match.shared)
    is_free = (not known.calls_out, not known.owner.refusal)
    return match.is_in_step, match.echoes_reply, match.is_due, *likeness, *is_free, known.seen_at


def _takes_repeat(known: Conversation, evidence: Evidence, now: float) -> bool:
    """The same request again is a retry if the first try came to nothing. Otherwise it is a twin's."""
    if evidence.is_retry:
        return True
    if known.owner.refusal:
        return now - known.owner.seen_at < REPEAT_SECONDS
    return known.owner.run.is_live and not (known.matcher.is_answered or known.calls_out)


def _beyond_bounds(oldest_first: list[Conversation]) -> Iterator[Conversation]:
    count, size = len(oldest_first), sum(known.size for known in oldest_first)
    latest = {known.owner: known for known in oldest_first if known.owner.name and known.owner.run.is_live}

    def worth(known: Conversation) -> tuple[bool, bool]:
        """A flood of single calls must not push out an agent at work, or start a name's limits afresh."""
        return known.matcher.has_moved and known.owner.run.is_live, latest.get(known.owner) is known

    for known in sorted(oldest_first, key=worth):
        if count <= MOST_CONVERSATIONS and size <= MOST_BYTES:
            return
        if not known.calls_out:
            count, size = count - 1, size - known.size
            yield known


def same_instructions(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Whether the tools and system prompts are at least half the same words, as after an edit."""
    ours, theirs = _words(one), _words(other)
    return 2 * len(ours & theirs) >= max(len(ours), len(theirs))


@lru_cache(maxsize=2 * MOST_COMPARED)
def _words(texts: tuple[str, ...]) -> frozenset[str]:
    return frozenset(word for text in texts for word in text.split())
