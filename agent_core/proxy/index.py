"""Looking conversations up by what a request would share with them, without going through them all."""

from collections.abc import Hashable, Iterable

from agent_core.proxy.runs import Conversation


class Index:
    """It gives candidates, which the caller still has to check."""

    def __init__(self) -> None:
        self._by_key: dict[Hashable, set[Conversation]] = {}
        self._keys: dict[Conversation, set[Hashable]] = {}
        self._changing: set[Conversation] = set()  # their keys are read again at each look-up

    def update(self, conversation: Conversation) -> None:
        self._changing.add(conversation)

    def remove(self, conversation: Conversation) -> None:
        self._changing.discard(conversation)
        for key in self._keys.pop(conversation, ()):
            self._by_key[key].remove(conversation)
            if not self._by_key[key]:
                del self._by_key[key]

    def find(self, keys: Iterable[Hashable]) -> list[Conversation]:
        """Those with any of the keys, the latest first."""
        for known in list(self._changing):
            self._enter(known)
        found = {known for key in self._by_key.keys() & keys for known in self._by_key[key]}
        return sorted(found, key=lambda known: known.seen_at, reverse=True)

    def _enter(self, known: Conversation) -> None:
        self.remove(known)
        self._keys[known] = {*known.matcher.keys(), known.request_key, hash(known.instructions)}
        for key in self._keys[known]:
            self._by_key.setdefault(key, set()).add(known)
        if known.calls_out or known.owner.background:  # a reply is still to come
            self.update(known)
