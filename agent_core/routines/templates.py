"""Making parameters of what a run typed or chose, and putting them wherever their values came up again."""

import re
import unicodedata
from collections.abc import Collection
from urllib.parse import unquote_plus, urlsplit

from agent_core.routines.moves import Move
from agent_core.routines.parameters import START_URL
from agent_core.routines.placeholders import changed, escaped, names_in, placeholder
from storage.records import Json

_ENTERED = {"type": "text", "select": "option", "dialog": "text"}


class Template:
    """Takes a run's moves in order, since a value counts as a parameter's only once it has been entered."""

    def __init__(
        self, task: str, start_url: str | None, secrets: Collection[str], values: dict[str, str]
    ) -> None:
        """`values` are those of the routine that the run replayed, if any."""
        self.added: dict[str, str] = {}
        self._values = {name: value for name, value in values.items() if name != START_URL}
        self._visited: set[str] = set()
        self._visited_before: dict[str, set[str]] = {}  # each parameter was entered
        self._task = task
        self._secrets = secrets
        parts = urlsplit(start_url or "")
        self._site = f"{parts.scheme}://{parts.netloc}/"

    def step(self, move: Move) -> Json:
        key = _ENTERED.get(move.step["do"], "")
        self._visited.add(move.before.url)
        if move.is_played:
            for name in names_in(move.step.get(key, "")):
                self._enter(name)
            return move.step
        step: Json = {name: self._with_task_phrases(name, value, move) for name, value in move.step.items()}
        written = changed(step, self.text)
        for target in ("on", "to", "focus"):
            if "context" in written.get(target, ()) and not step.get("repeat"):
                noted = move.facts[target]
                context = written[target]["context"] = self._by_parameter(written[target]["context"], noted)
                columns = {self.text(phrase): at for phrase, at in noted.get("columns", {}).items()}
                written[target]["columns"] = [columns.get(phrase, "") for phrase in context]
        if fixed := {"direction", "how", "key", "file"} & step.keys():
            written |= {name: escaped(step[name], self._secrets) for name in fixed}
        if value := step.get(key):
            has_secret = any(placeholder(secret) in value for secret in self._secrets)
            label = (step.get("on") or step.get("focus") or {}).get("name", "")
            written[key] = escaped(value, self._secrets) if has_secret else self._parameter(label, value)
        return written

    def text(self, text: str, is_address: bool = False) -> str:
        """With each value that is long enough not to be there by chance replaced by its placeholder."""
        names = {
            escaped(value, self._secrets): name
            for name, value in reversed(self._values.items())
            if len(value) >= (4 if value.isdecimal() else 3)
        }
        text = escaped(text, self._secrets)
        if is_address:
            return self._address(text, names)
        if not names:
            return text
        values = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        pattern = rf"\{{\{{\w+\}}\}}|(?<![\w.@-])({values})(?![\w@-]|\.\w)"
        return re.sub(pattern, lambda hit: placeholder(names[hit[1]]) if hit[1] else hit[0], text)

    def _address(self, url: str, names: dict[str, str]) -> str:
        """One on the start URL's site loses the site, so that it moves with the start URL."""

        def part(hit: re.Match[str]) -> str:
            name = names.get(unquote_plus(hit[0]))
            # The user admin is not the admin in /admin/, which was there before anything was typed.
            start = re.escape(url[: hit.end()]) + "($|[/?&#])"
            if name is None or any(re.match(start, seen) for seen in self._visited_before.get(name, ())):
                return hit[0]
            return placeholder(name)

        written = re.sub(r"(?<=[=/])(?<!//)[^/?&#=]+(?=$|[/?&#])", part, url)
        is_on_site = written.startswith(self._site) and not written.startswith(self._site + "/")
        return written[len(self._site) - 1 :] if is_on_site else written

    def _with_task_phrases(self, key: str, value: Json, move: Move) -> Json:
        """What the task says of a row is what the user knows it by."""
        if key not in ("on", "to", "focus") or "position" in value or move.step.get("repeat"):
            return value
        phrases = [p for p in move.facts[key]["phrases"] if p != value["name"] and self._is_meant(p)]
        context = list(dict.fromkeys([*value.get("context", ()), *phrases]))
        return value | {"context": context} if context else value

    def _is_meant(self, phrase: str) -> bool:
        in_task = re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", self._task, re.IGNORECASE)
        return len(phrase) >= 3 and (phrase in self._values.values() or bool(in_task))

    def _by_parameter(self, context: list[str], noted: Json) -> list[str]:
        """A row that a parameter names in full needs no other phrase, which would tie it to one value."""
        shared = {self.text(phrase) for phrase in noted["shared"]}
        named = [p for p in context if p not in shared and p in map(placeholder, self._values)]
        return named or context

    def _parameter(self, label: str, value: str) -> str:
        """A new one for each field, unless the replayed routine has one with this value still to enter."""
        name = next(
            (n for n, v in self._values.items() if v == value and n not in self._visited_before), None
        )
        if name is None:
            name = self._unused_name(label)
            self._values[name], self.added[name] = value, escaped(value, ())
        self._enter(name)
        return placeholder(name)

    def _enter(self, name: str) -> None:
        self._visited_before.setdefault(name, set(self._visited))

    def _unused_name(self, label: str) -> str:
        letters = unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode().lower()
        stem = "_".join(re.findall(r"[a-z][a-z0-9]*", letters)[:3]) or "text"
        taken = {START_URL, *self._values, *self._secrets}
        names = (stem, *(f"{stem}_{n}" for n in range(2, len(taken) + 3)))
        return next(name for name in names if name not in taken)
