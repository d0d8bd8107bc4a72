"""Writing refs onto a screenshot. The page itself is not touched, so no label can take a click."""

import io
from collections.abc import Mapping
from itertools import cycle

from PIL import Image, ImageDraw, ImageFont

from agent_core.browser.observation import Screenshot

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in the screenshot's pixels."""
_COLOURS = ("#c00000", "#0040c0", "#007030", "#8000a0", "#904800")
_QUALITY = 80  # small print needs more than a page does


def with_labels(screenshot: Screenshot, boxes: Mapping[str, Box]) -> Screenshot:
    image = Image.open(io.BytesIO(screenshot.jpeg))
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(11)
    coloured = list(zip(boxes.items(), cycle(_COLOURS)))
    for (_, box), colour in coloured:
        draw.rectangle(box, outline=colour)
    taken: list[Box] = []
    for (ref, (left, top, right, bottom)), colour in coloured:
        width, height = draw.textlength(ref, font) + 3, 12
        # Beside its box where there is room, so as to hide none of the controls.
        corners = [
            (left, top - height),
            (left - width, top),
            (right, top),
            (left, bottom),
            (max(left, 0), max(top, 0)),
        ]
        spots = [(x, y, x + width, y + height) for x, y in corners]
        free = (
            s
            for s in spots
            if _fits(s, image.size) and not any(_overlap(s, o) for o in [*taken, *boxes.values()])
        )
        spot = next(free, spots[-1])
        taken.append(spot)
        draw.rectangle(spot, fill=colour)
        draw.text((spot[0] + 2, spot[1] - 1), ref, "white", font)
    image.save(jpeg := io.BytesIO(), "JPEG", quality=_QUALITY)
    return Screenshot(jpeg.getvalue(), screenshot.width, screenshot.height)


def _fits(box: Box, size: tuple[int, int]) -> bool:
    return box[0] >= 0 and box[1] >= 0 and box[2] <= size[0] and box[3] <= size[1]


def _overlap(one: Box, other: Box) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]
