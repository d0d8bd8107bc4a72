"""All that a run needs in order to go on in another process. This is a stored format: only add to it."""

from dataclasses import asdict, dataclass

from agent_core.providers.writing import Preamble
from agent_core.reuse import Reuse
from agent_core.runs.recorder import Recorder
from policies.history import History, Image, Part, Reply, Result, ToolCall, Turn
from storage.documents import Loader
from storage.records import Json


@dataclass(frozen=True, slots=True)
class Checkpoint:
    preamble: Preamble
    history: History
    previous_response: Json
    browser: Json | None


class CheckpointKeeper:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._turns: Reuse[Turn, Json] = Reuse(asdict)
        self._preamble: str | None = None

    def save(self, checkpoint: Checkpoint) -> None:
        packer, rider = self._recorder.packer, checkpoint.history.rider
        self._preamble = self._preamble or packer.put(asdict(checkpoint.preamble))
        document = {
            "preamble": self._preamble,
            "turns": self._turns.map(checkpoint.history.turns),
            "rider": rider and asdict(rider),
            "previous_response": checkpoint.previous_response,
            "browser": checkpoint.browser,
        }
        self._recorder.run.checkpoint = packer.put(document, growing="turns")
        self._recorder.save()


async def load_checkpoint(loader: Loader, digest: str) -> Checkpoint:
    stored = await loader.document(digest)
    return Checkpoint(
        Preamble(**await loader.document(stored["preamble"])),
        History(tuple(map(_turn, stored["turns"])), _image(stored["rider"])),
        stored["previous_response"],
        stored["browser"],
    )


def _turn(stored: Json) -> Turn:
    results = tuple(Result(**result | {"image": _image(result["image"])}) for result in stored["results"])
    if (reply := stored["reply"]) is None:
        return Turn(None, results)
    calls, parts = [ToolCall(**call) for call in reply["calls"]], [Part(**part) for part in reply["parts"]]
    return Turn(Reply(reply["text"], tuple(calls), tuple(parts)), results)


def _image(stored: Json | None) -> Image | None:
    return Image(**stored) if stored else None
