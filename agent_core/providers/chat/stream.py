"""Folding a Chat Completions stream into a whole response."""

from typing import Any

from agent_core.providers.blocks import parts_of
from storage.records import Json

_SENT_WHOLE = ("role", "id", "type", "name", "format", "channel")  # some servers repeat these in every chunk


class StreamAssembler:
    def __init__(self) -> None:
        self.finished = False
        self.error: Json | None = None
        self._envelope: Json = {}
        self._choices: dict[int, Json] = {}

    def feed(self, event: Json) -> None:
        # OpenRouter puts the error of a provider behind it into the choice.
        for holder in (event, *(event.get("choices") or ())):
            if error := holder.get("error"):
                self.error = error if isinstance(error, dict) else {"message": error}
                return
        # Azure's filter results come in chunks of their own, with an empty id and model.
        self._envelope |= {key: value for key, value in event.items() if value not in (None, "", {})}
        for holder in (event.get("x_groq") or {}, *(event.get("choices") or ())):  # Groq; Moonshot
            if holder.get("usage") and not event.get("usage"):
                self._envelope["usage"] = holder["usage"]
        if event.get("usage") and self._choices and not event.get("choices"):
            self.finished = True  # the closing counters; some servers give no finish_reason
        for chunk in event.get("choices") or ():
            choice = self._choices.setdefault(chunk.get("index", 0), {"message": {"role": "assistant"}})
            _merge(choice["message"], chunk.get("delta") or {})
            if chunk.get("finish_reason"):
                choice["finish_reason"] = chunk["finish_reason"]
                self.finished = True

    def response(self) -> Json:
        return self._envelope | {"choices": list(self._choices.values())} if self._envelope else {}


def _merge(whole: Json, delta: Json) -> None:
    """Fields that we do not know are kept too: some servers refuse a call that comes back without them."""
    for key, value in delta.items():
        if isinstance(value, dict):
            _merge(whole.setdefault(key, {}), value)
        elif key == "content" and list in (type(value), type(whole.get(key))):
            # Mistral sends its thinking as parts, and the answer after it as plain text.
            whole[key] = parts_of(whole.get(key) or None)
            _merge_list(whole[key], parts_of(value or None))
        elif isinstance(value, list):
            _merge_list(whole.setdefault(key, []), value)
        elif isinstance(value, str) and key not in _SENT_WHOLE:
            whole[key] = whole.get(key, "") + value
        elif value not in (None, ""):
            whole[key] = value


def _merge_list(whole: list[Any], deltas: list[Any]) -> None:
    for delta in deltas:
        if not isinstance(delta, dict):
            whole.append(delta)
            continue
        same = [old for old in whole if isinstance(old, dict) and old.get("index") == delta.get("index")]
        if not same or _starts_another(same[-1], delta):
            whole.append({})
            same = whole
        _merge(same[-1], delta)


def _starts_another(last: Json, delta: Json) -> bool:
    """For servers that number every item 0, or not at all."""
    if any(last.get(key) and delta.get(key) and last[key] != delta[key] for key in ("id", "type")):
        return True
    if any(key in last and key in delta for key in ("data", "url_citation")):  # these come whole
        return True
    is_unmarked = "index" not in delta and not delta.get("id")
    return is_unmarked and all((call.get("function") or {}).get("name") for call in (last, delta))
