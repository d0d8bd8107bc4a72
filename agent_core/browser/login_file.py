"""Reading a saved login, which has Playwright's storage-state format."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from agent_core.errors import SetupError


class _Entry(BaseModel, extra="allow"):
    name: str
    value: str


class _Cookie(_Entry):
    domain: str = Field(min_length=1)
    path: str = Field(min_length=1)
    expires: float = Field(-1, ge=-1, lt=253402300800)  # seconds, not milliseconds
    httpOnly: bool = False
    secure: bool = False
    sameSite: Literal["Strict", "Lax", "None"] = "Lax"


class _Origin(BaseModel, extra="allow"):
    origin: str = Field(pattern=r"^https?://\S+$")
    localStorage: list[_Entry]


class _Login(BaseModel):
    cookies: list[_Cookie]
    origins: list[_Origin] = []


def read_login(path: Path) -> dict[str, Any]:
    try:
        return _Login.model_validate(json.loads(path.read_bytes())).model_dump()
    except OSError as error:
        problem = error.strerror
    except ValidationError as error:
        first = error.errors()[0]  # its input is not shown: that may be a cookie
        where = ".".join(map(str, first["loc"]))
        problem = f"{where}: {first['msg']}" if where else "not an object with cookies"
    except (ValueError, RecursionError) as error:
        problem = f"not JSON: {error}"
    raise SetupError(
        f"cannot use the login file {path} ({problem}); make one with: cachewatch login URL FILE"
    )
