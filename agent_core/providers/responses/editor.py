"""Where a Responses request takes cache breakpoints."""

from collections.abc import Iterator

from agent_core.providers.editing import Editor, Path, Place, part_places, texts_in
from agent_core.providers.responses.reader import input_items
from storage.records import Json

_MARKABLE = ("input_text", "input_image", "input_file")


class ResponsesEditor(Editor):
    history_field = "input"
    text_type = "input_text"
    has_cache_key = True

    def places_by_source(self, body: Json) -> Iterator[tuple[str, list[Place]]]:
        for index, item in enumerate(input_items(body)):
            kind = item.get("type", "message")
            if kind == "function_call_output" or (kind == "message" and item.get("role") != "assistant"):
                field = "content" if kind == "message" else "output"
                yield f"input[{index}]", part_places(("input", index, field), item.get(field), _MARKABLE)

    def system_texts(self, body: Json) -> Iterator[tuple[Path, str]]:
        yield from texts_in(("instructions",), body.get("instructions"))
        yield from super().system_texts(body)

    def as_list(self, key: str | int, text: str) -> list[Json]:
        return input_items({"input": text}) if key == "input" else super().as_list(key, text)

    def with_closing_text(self, body: Json, text: str) -> Json | None:
        return body | {"input": [*input_items(body), {"role": "developer", "content": text}]}
