"""Writing refs onto a screenshot. The page itself is not touched, so no label can take a click."""

import io
from collections.abc import Mapping
from itertools import cycle

from PIL import Image, ImageDraw, ImageFont

from agent_core.browser.observation import Screenshot

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in the screenshot's pixels."""
_COLOURS = ("#c00000", "#0040c0", "#007030", "#8000a0", "#904800")
_HEIGHT = 12
_QUALITY = 80  # small print needs more than a page does


def with_labels(screenshot: Screenshot, boxes: Mapping[str, Box]) -> Screenshot:
    image = Image.open(io.BytesIO(screenshot.jpeg))
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(11)
    coloured = list(zip(boxes.items(), cycle(_COLOURS)))
    for (_, box), colour in coloured:
        draw.rectangle(box, outline=colour)
    taken: list[Box] = []
    for (ref, box), colour in coloured:
        # A row that holds this control is no obstacle to its label.
        obstacles = [*taken, *(other for other in boxes.values() if other == box or not _holds(other, box))]
        spot = _best_spot(box, draw.textlength(ref, font) + 3, image.size, obstacles)
        taken.append(spot)
        draw.rectangle(spot, fill=colour)
        draw.text((spot[0] + 2, spot[1] - 1), ref, "white", font)
    image.save(jpeg := io.BytesIO(), "JPEG", quality=_QUALITY)
    return Screenshot(jpeg.getvalue(), screenshot.width, screenshot.height)


def _best_spot(box: Box, width: float, size: tuple[int, int], obstacles: list[Box]) -> Box:
    """The place at the edge of `box` where a label hides least."""
    left, top, right, bottom = box
    above = top - _HEIGHT
    corners = [
        (left, above),
        (left - width, top),
        (right, top),
        (left, bottom),
        (right - width, above),
        (left, top),
    ]
    spots = [(x, y, x + width, y + _HEIGHT) for x, y in corners]
    on_screen = [spot for spot in spots if _holds((0, 0, *size), spot)] or spots[-1:]
    return min(on_screen, key=lambda spot: sum(_overlap(spot, other) for other in obstacles))


def _holds(outer: Box, inner: Box) -> bool:
    return outer[0] <= inner[0] and outer[1] <= inner[1] and inner[2] <= outer[2] and inner[3] <= outer[3]


def _overlap(one: Box, other: Box) -> float:
    width = min(one[2], other[2]) - max(one[0], other[0])
    height = min(one[3], other[3]) - max(one[1], other[1])
    return max(width, 0) * max(height, 0)
