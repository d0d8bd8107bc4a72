"""Images leave as image content of a bounded size, and never as base64 inside text."""

import re
from base64 import b64decode
from collections.abc import Iterator
from io import BytesIO
from typing import Any

from PIL import Image

from agent_core.errors import SetupError

LONGEST_SIDE = 1568  # hosted models scale larger images down
IMAGE_BYTES = 700_000  # under 1 MB as base64
_RUN = r"[A-Za-z0-9+/]"
_REST = rf"{_RUN}{{16,}}(?:\r?\n{_RUN}{{60,}})*={{0,2}}"
_IMAGE = rf"(?:/9j/|iVBORw0KGgo|R0lGOD|UklGR){_REST}"  # how a JPEG, a PNG, a GIF and a WebP begin
_WHOLE_IMAGE = re.compile(rf"(?:data:image/\w+;base64,)?({_IMAGE})")
# Any other base64, such as a signature, is known by its length and its mix of signs.
_OTHER = rf"(?={_RUN}{{256}})(?={_RUN}*?[a-z])(?={_RUN}*?[A-Z])(?={_RUN}*?\d){_REST}"
_BASE64 = re.compile(rf"(?<=;base64,){_REST}|(?<!{_RUN})(?:{_IMAGE}|{_OTHER})")


def without_base64(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_base64(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_base64(item) for item in value]
    if isinstance(value, str):
        return _BASE64.sub(lambda found: f"[{len(found[0]):,} characters of base64 left out]", value)
    return value


def newest_image(request: Any) -> bytes | None:
    for text in _texts_backwards(request):
        if (found := _WHOLE_IMAGE.fullmatch(text)) and not len("".join(found[1].split())) % 4:
            return b64decode(found[1])
    return None


def _texts_backwards(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in reversed(value.values() if isinstance(value, dict) else value):
            yield from _texts_backwards(item)
    elif isinstance(value, str):
        yield value


def bounded_jpeg(data: bytes) -> bytes:
    try:
        image = Image.open(BytesIO(data), formats=("JPEG", "PNG", "GIF", "WEBP"))
        if image.format == "JPEG" and max(image.size) <= LONGEST_SIDE and len(data) <= IMAGE_BYTES:
            return data
        picture, side = image.convert("RGB"), LONGEST_SIDE
    except (OSError, Image.DecompressionBombError) as error:
        raise SetupError("the recorded image is damaged, or too large to open") from error
    while True:
        picture.thumbnail((side, side))
        picture.save(jpeg := BytesIO(), "JPEG", quality=80)
        if jpeg.tell() <= IMAGE_BYTES:
            return jpeg.getvalue()
        side = side * 3 // 4
