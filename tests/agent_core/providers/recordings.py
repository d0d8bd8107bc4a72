"""Real provider exchanges, recorded by other projects and kept outside the repository."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
import yaml

from agent_core.providers.api import Api
from agent_core.providers.messages import MESSAGES
from agent_core.providers.responses import RESPONSES

FOLDER = Path(__file__).resolve().parents[4] / "shared" / "recordings"


@dataclass(frozen=True)
class Exchange:
    api: Api
    request: dict
    response: dict

    @property
    def reading(self):
        return self.api.read_response(self.response)


@cache
def recording(number):
    path = next(FOLDER.glob(f"{number}_*.yaml"), None)
    if path is None:
        pytest.skip(f"needs the provider recordings in {FOLDER}, which are not part of the repository")
    documents = list(yaml.safe_load_all(path.read_text(encoding="utf-8")))
    api = MESSAGES if "anthropic" in path.name else RESPONSES
    if "interactions" not in documents[0]:
        return [
            Exchange(api, json.loads(d["when"]["body"]), _response(api, d["then"]["body"])) for d in documents
        ]
    return [
        Exchange(api, each["request"]["parsed_body"], each["response"]["parsed_body"])
        for each in documents[0]["interactions"]
        if "googleapis" not in each["request"]["uri"]
    ]


def _response(api, body):
    if not body.startswith("event:"):
        return json.loads(body)
    assembler = api.assembler()
    for line in body.splitlines():
        if line.startswith("data: {"):
            assembler.feed(json.loads(line.removeprefix("data: ")))
    assert assembler.finished
    return assembler.response()
