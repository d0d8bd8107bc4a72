"""Where a Chat Completions request takes cache markers."""

from collections.abc import Iterator

from agent_core.providers.editing import Editor, Place, part_places, with_user_text
from storage.records import Json

_MARKABLE = ("text", "image_url", "file")


class ChatEditor(Editor):
    has_cache_key = True

    def places_by_source(self, body: Json) -> Iterator[tuple[str, list[Place]]]:
        for index in range(len(body.get("tools") or ())):
            yield f"tools[{index}]", [Place(("tools", index), False)]
        for index, message in enumerate(body.get("messages") or ()):
            types = () if message.get("role") == "assistant" else _MARKABLE
            places = part_places(("messages", index, "content"), message.get("content"), types)
            if places:  # some gateways take the marker on the whole message
                places[-1] = places[-1]._replace(other_path=("messages", index))
            yield f"messages[{index}]", places

    def with_closing_text(self, body: Json, text: str) -> Json | None:
        return with_user_text(body, text)
