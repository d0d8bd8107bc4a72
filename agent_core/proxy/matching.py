"""Whether a request continues a conversation, judged by hashes of its text and echoes of the replies."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import blake2b
from itertools import accumulate, chain, islice, pairwise, takewhile, zip_longest
from typing import Any

from agent_core.analysis.misses import shared_length
from agent_core.providers.reading import Reading
from policies.prompt import Prompt
from storage.records import Json

SHORTEST_PHRASE = 12
PHRASE_CHARS = 60
MOST_MARKS = 8  # of either kind: ids, and phrases
UNIQUE_ID_CHARS = 16  # a shorter id, such as call_0, recurs in other conversations
SUMMARY_PHRASES = 3  # a reply that comes back in so many places is recognised with nothing else in common
NEWEST_TURN_BLOCKS = 32


@dataclass(frozen=True, slots=True)
class Shape:
    """A request's history, without the system prompt and the images, which agents change freely."""

    # Each line up to the model's first turn, since some agents keep all in one message; then each block.
    pieces: tuple[int, ...]
    held: frozenset[int]
    turns: tuple[int, ...]  # the pieces that the model wrote
    joints: tuple[tuple[int, int], ...]  # the end of each of its turns, with the piece that answered it
    newest: str  # where the last reply would come back: the model's latest turns, else the whole text

    @classmethod
    def of(cls, prompt: Prompt) -> "Shape":
        blocks = [block for block in prompt.blocks if block.section == "messages" and block.kind != "image"]
        opening = list(takewhile(lambda block: block.role != "assistant", blocks))
        rest = blocks[len(opening) :]
        lines = [_line_hash(line) for block in opening for line in block.text.splitlines() if line.strip()]
        pieces = (*lines, *(_hash(block.digest) for block in rest))
        turns = [block for block in rest if block.role == "assistant"]
        newest = "\n".join(block.text for block in turns[-NEWEST_TURN_BLOCKS:] or opening)
        joints = tuple(
            (_hash(said.digest), _hash(told.digest))
            for said, told in pairwise(rest)
            if said.role == "assistant" != told.role
        )
        return cls(pieces, frozenset(pieces), tuple(_hash(block.digest) for block in turns), joints, newest)

    def keys(self) -> Iterable[int | str] | None:
        """A conversation that this may continue has one of these in `Matcher.keys`. None: any may match."""
        if self.turns or not self.pieces:
            return None
        return chain(_prefix_hashes(self.pieces), _words_in(self.newest))


@dataclass(frozen=True, slots=True)
class Match:
    is_in_step: bool  # its turns end just where this conversation's next request would have them
    echoes_reply: bool
    is_due: bool  # the next step after an answer, or the same again after a failure
    shared_start: int  # pieces
    shared: int


class Phrases:
    """Lines of a reply that may come back."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        # Its longest word rules a phrase out quickly. The first and last may be parts of words where quoted.
        self.texts = {text: max(text.split()[1:-1], key=len, default="") for text in texts}
        self.words = frozenset(self.texts.values())

    def are_in(self, text: str, least: int) -> bool:
        held = _words_in(text)
        if self.words.isdisjoint(held):
            return False
        return sum(word in held and phrase in text for phrase, word in self.texts.items()) >= least


class Matcher:
    """What a conversation's next request can be recognised by."""

    def __init__(self, first: Shape) -> None:
        self._first_pieces, self._first_turns = first.pieces, frozenset(first.turns)
        self._ids: deque[str] = deque(maxlen=MOST_MARKS)
        self.follow(first)

    def to_json(self, *, with_phrases: bool) -> Json:
        last = self._last
        return {
            "first": [self._first_pieces if self.has_moved else None, list(self._first_turns)],
            "last": [last.pieces, last.turns, last.joints[-1:]],
            "ids": list(self._ids),
            "phrases": list(self._phrases.texts) if with_phrases else [],
            "is_answered": self.is_answered,
        }

    @classmethod
    def from_json(cls, stored: Json) -> "Matcher":
        (first_pieces, first_turns), (pieces, turns, joints) = stored["first"], stored["last"]
        matcher = cls(Shape(tuple(pieces), frozenset(pieces), tuple(turns), tuple(map(tuple, joints)), ""))
        if first_pieces is not None:
            matcher._first_pieces, matcher._first_turns = tuple(first_pieces), frozenset(first_turns)
        matcher._ids.extend(stored["ids"])
        matcher._phrases, matcher.is_answered = Phrases(stored["phrases"]), stored["is_answered"]
        return matcher

    @property
    def has_moved(self) -> bool:
        return self._last.pieces is not self._first_pieces

    def keys(self) -> list[int | str]:
        """A request with no turns matches only by a phrase, or by starting as the last request did: up to
        where that left the first one, or else to its end.
        """
        start = self._last.pieces[: shared_length(self._last.pieces, self._first_pieces) + 1]
        return [*_prefix_hashes(start)[-1:], *self._phrases.words]

    def is_aside(self, request: Shape) -> bool:
        """Whether a request neither holds a turn of the model's nor opens as the last one did."""
        return not request.turns and request.pieces[:1] != self._last.pieces[:1]

    def follow(self, request: Shape) -> None:
        self._last = request
        self._phrases = Phrases()
        self.is_answered = False

    def note_reply(self, reading: Reading) -> None:
        reply, self.is_answered = reading.reply, True
        # A compaction comes back as nothing but its sealed summary.
        seals = [json.loads(part.json).get("encrypted_content") or "" for part in reply.parts]
        ids = (*(seal[:PHRASE_CHARS] for seal in seals), *(call.id for call in reply.calls))
        self._ids.extend(mark for mark in ids if len(mark) >= UNIQUE_ID_CHARS)
        said = (reply.text, *(call.arguments for call in reply.calls))
        fields = (text.splitlines() for whole in said for text in _texts(whole))
        # First lines first, or one long field of reasoning would crowd out those that an agent keeps.
        lines = (line.strip()[:PHRASE_CHARS] for row in zip_longest(*fields, fillvalue="") for line in row)
        # What the request already held proves nothing by coming back.
        phrases = (line for line in lines if len(line) >= SHORTEST_PHRASE and line not in self._last.newest)
        self._phrases = Phrases(islice(phrases, MOST_MARKS))

    def expect(self, phrase: str) -> None:
        """Something else that the agent was told, and may quote."""
        self._phrases = Phrases([*self._phrases.texts, phrase])

    def forget_text(self) -> None:
        self._last = replace(self._last, newest="")

    def match(self, request: Shape, *, takes_repeat: bool) -> Match | None:
        """None if the request belongs elsewhere. With `takes_repeat`, the last request may come again."""
        last = self._last
        shared = len(request.held & last.held)
        echoes = self._is_echoed_in(request, 1 if shared else SUMMARY_PHRASES)
        if request.pieces and not (shared or echoes):
            return None
        start = shared_length(request.pieces, last.pieces)
        is_related = bool(shared) and not self._shares_only_replies(request)
        goes_on = is_related and self._goes_on(request, start)
        is_repeat = takes_repeat and request.pieces == last.pieces
        if not (echoes or goes_on or is_repeat or (is_related and self._holds_gains(request, start))):
            return None
        adds_turn = request.joints[-2:-1] == last.joints[-1:]
        is_in_step = bool(last.joints) and (adds_turn if self.is_answered else is_repeat)
        return Match(is_in_step, echoes, goes_on if self.is_answered else is_repeat, start, shared)

    def _shares_only_replies(self, request: Shape) -> bool:
        """Any agent may have been told "ok": with a task of its own, that is not enough."""
        return request.pieces[0] not in request.turns and (request.held & self._last.held) <= {*request.turns}

    def _is_echoed_in(self, request: Shape, phrases: int) -> bool:
        if request.turns and any(mark in request.newest for mark in self._ids):
            return True
        if request.turns and request.turns[-1] in request.turns[:-1]:
            return False  # a reply that the model keeps giving may be any conversation's
        return self._phrases.are_in(request.newest, least=phrases)

    def _goes_on(self, request: Shape, start: int) -> bool:
        """Whether the request is a step further, even if it does not quote the reply as it was given."""
        last = self._last
        if not request.turns:
            return start == len(last.pieces) < len(request.pieces)
        has_new_turn = len(request.turns) > len(last.turns) or request.turns[-1] not in last.held
        if not last.turns:
            return start > 0 and 2 * len(request.held & last.held) >= len(last.held)
        is_own_turn = last.turns[-1] not in self._first_turns  # and not an example that all tasks open with
        return has_new_turn and (last.turns if is_own_turn else last.pieces)[-1] in request.held

    def _holds_gains(self, request: Shape, start: int) -> bool:
        """Whether it starts with more than the opening, which a new run of the same task would have too."""
        last = self._last
        if last.turns:
            return last.turns[-1] not in self._first_turns and last.turns[-1] in request.held
        return not request.turns and start > shared_length(request.pieces, self._first_pieces)


@lru_cache(maxsize=1)
def _words_in(text: str) -> frozenset[str]:
    return frozenset(("", *text.split()))


def _prefix_hashes(pieces: tuple[int, ...]) -> list[int]:
    return list(accumulate(pieces, lambda earlier, piece: hash((earlier, piece))))


def _hash(digest: bytes) -> int:
    return int.from_bytes(digest[:6])


def _line_hash(line: str) -> int:
    """Python's own hash differs from one process to the next, and these outlast a restart."""
    return _hash(blake2b(line.encode("utf-8", "surrogatepass"), digest_size=6).digest())


def _texts(said: str) -> Iterator[str]:
    """Structured replies come back field by field."""
    try:
        yield from _strings(json.loads(said))
    except ValueError:
        yield said


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
