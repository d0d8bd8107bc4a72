from dataclasses import asdict, dataclass, field, replace

from agent_core.sandbox.faults import Fault
from storage.records import Json, Tokens


@dataclass
class Entry:
    """One request as the emulator saw and billed it: the truth to hold a client's record against."""

    api: str
    model: str | None = None
    response_id: str | None = None  # None where nothing was billed
    tokens: Tokens = field(default_factory=Tokens)
    status: int = 200
    refused: str | None = None  # the rule that the request broke; an injected fault is not a refusal
    fault: Fault | None = None
    hung_up: bool = False
    body: Json | None = None

    @property
    def billed(self) -> bool:
        return self.response_id is not None

    def as_json(self) -> Json:
        return asdict(replace(self, body=None)) | {"body": self.body, "billed": self.billed}
