"""All that a run needs in order to go on in another process. This is a stored format: only add to it."""

from dataclasses import asdict, dataclass, field

from pydantic import TypeAdapter

from agent_core.providers.writing import Adaptations, Preamble
from agent_core.reuse import Reuse
from agent_core.runs.state import RunState
from policies.history import History, Turn
from storage.documents import Loader
from storage.records import Json


@dataclass(frozen=True, slots=True)
class Checkpoint:
    preamble: Preamble
    history: History
    previous_response: Json
    browser: Json | None
    adaptations: Adaptations = field(default_factory=Adaptations)


class CheckpointKeeper:
    def __init__(self, state: RunState) -> None:
        self._state = state
        self._turns: Reuse[Turn, Json] = Reuse(asdict)
        self._preamble: str | None = None

    def save(self, checkpoint: Checkpoint) -> None:
        packer, tail_image = self._state.packer, checkpoint.history.tail_image
        self._preamble = self._preamble or packer.put(asdict(checkpoint.preamble))
        document = {
            "preamble": self._preamble,
            "turns": self._turns.map(checkpoint.history.turns),
            "rider": tail_image and asdict(tail_image),
            "previous_response": checkpoint.previous_response,
            "browser": checkpoint.browser,
            "adaptations": asdict(checkpoint.adaptations),
        }
        self._state.checkpointed(packer.put(document, growing="turns"))


async def load_checkpoint(loader: Loader, digest: str) -> Checkpoint:
    stored = await loader.document(digest)
    preamble = await loader.document(stored["preamble"])
    history = {"turns": stored["turns"], "tail_image": stored["rider"]}
    return TypeAdapter(Checkpoint).validate_python(stored | {"preamble": preamble, "history": history})
