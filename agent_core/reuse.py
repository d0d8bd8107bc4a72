from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

Item = TypeVar("Item")
Made = TypeVar("Made")


class Reuse(Generic[Item, Made]):
    """Maps a list, reusing the results for the very objects that the previous list held.

    A history mostly repeats from call to call, so this keeps the work per call to what is new.
    """

    def __init__(self, make: Callable[[Item], Made]) -> None:
        self._make = make
        self._known: dict[int, tuple[Item, Made]] = {}  # holding the item keeps its id unique

    def map(self, items: Iterable[Item]) -> list[Made]:
        pairs = [self._known.get(id(item)) or (item, self._make(item)) for item in items]
        self._known = {id(pair[0]): pair for pair in pairs}
        return [made for _, made in pairs]
