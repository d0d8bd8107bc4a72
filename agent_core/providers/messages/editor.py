"""Where a Messages request takes cache markers."""

from collections.abc import Iterator

from agent_core.providers import editing
from agent_core.providers.blocks import parts_of
from agent_core.providers.editing import Editor, Path, Place, part_places
from storage.records import Json

_MARKABLE = ("text", "image", "document", "tool_use", "tool_result")


class MessagesEditor(Editor):
    def places_by_source(self, body: Json) -> Iterator[tuple[str, list[Place]]]:
        for index, tool in enumerate(body.get("tools") or ()):
            yield f"tools[{index}]", [Place(("tools", index), not tool.get("defer_loading"))]
        yield "system", part_places(("system",), body.get("system"), _MARKABLE)
        for index, message in enumerate(body.get("messages") or ()):
            content = message.get("content")
            places = part_places(("messages", index, "content"), content, _MARKABLE)
            pairs = zip(places, parts_of(content), strict=True)
            yield f"messages[{index}]", [inner for place, part in pairs for inner in _within(place, part)]

    def system_texts(self, body: Json) -> Iterator[tuple[Path, str]]:
        return editing.texts_in(("system",), body.get("system"))

    def with_closing_text(self, body: Json, text: str) -> Json | None:
        return editing.with_user_text(body, text)


def _within(place: Place, part: Json) -> list[Place]:
    """A tool result is marked as a whole, so only at the last of its blocks."""
    if part.get("type") != "tool_result" or not part.get("content"):
        return [place]
    *earlier, last = part_places((*place.path, "content"), part["content"], ())
    return [*earlier, Place(place.path, True, last.path)]
