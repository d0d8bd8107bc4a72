"""Asking llama.cpp, Ollama or vLLM how it serves a model. The window is a setting of the server."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

ASK_SECONDS = 10.0
LOAD_SECONDS = 300.0
POLL_SECONDS = 0.25
STILL_LOADING = "Loading model"  # llama.cpp's answer to everything, just after it starts
_Ask = Callable[..., Awaitable[Any]]


@dataclass(frozen=True, slots=True)
class Served:
    """None where the server does not say."""

    server: str
    window: int | None = None
    sees_images: bool | None = None


async def ask_server(base_url: str, key: str, model: str) -> Served | None:
    """None for any other server, and for one that is down: the first call will report that."""
    import httpx2

    root = base_url.rstrip("/").removesuffix("/v1")
    async with httpx2.AsyncClient(base_url=root, headers={"Authorization": f"Bearer {key}"}) as client:

        async def ask(path: str, body: Any = None, seconds: float = ASK_SECONDS) -> Any:
            async with asyncio.timeout(LOAD_SECONDS):
                while True:
                    response = await client.request(
                        "POST" if body else "GET", path, json=body, timeout=seconds
                    )
                    if not (response.status_code == 503 and STILL_LOADING in response.text):
                        return response.raise_for_status().json()
                    await asyncio.sleep(POLL_SECONDS)

        async def attempt(way: Callable[[_Ask, str], Awaitable[Served]]) -> Served | None:
            try:
                return await way(ask, model)
            except (httpx2.HTTPError, TimeoutError, ValueError, LookupError, TypeError, AttributeError):
                return None

        return next(filter(None, await asyncio.gather(*map(attempt, (_llama_cpp, _ollama, _vllm)))), None)


async def _llama_cpp(ask: _Ask, model: str) -> Served:
    props = await ask("/props")
    if props.get("role") == "router":  # one server for several models
        props = await ask(f"/props?{urlencode({'model': model})}", seconds=LOAD_SECONDS)
    window = _count(props["default_generation_settings"]["n_ctx"])
    return Served("llama.cpp", window, props.get("modalities", {}).get("vision"))


async def _ollama(ask: _Ask, model: str) -> Served:
    async def window() -> int | None:
        names = (model.lower(), f"{model.lower()}:latest")
        loaded = (await ask("/api/ps"))["models"] or ()
        return next(
            (_count(one.get("context_length")) for one in loaded if one["name"].lower() in names), None
        )

    found = await window()
    capabilities = (await ask("/api/show", {"model": model})).get("capabilities")
    if found is None:  # it picks the window as it loads the model, which a request with no prompt does
        await ask("/api/generate", {"model": model, "stream": False}, LOAD_SECONDS)
        found = await window()
    return Served("Ollama", found, None if capabilities is None else "vision" in capabilities)


async def _vllm(ask: _Ask, model: str) -> Served:
    windows = {one["id"]: one["max_model_len"] for one in (await ask("/v1/models"))["data"]}
    return Served("vLLM", _count(windows[model]))


def _count(value: Any) -> int | None:
    return value if isinstance(value, int) and value > 0 else None
