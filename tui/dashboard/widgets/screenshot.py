"""A page's screenshot, two pixels to a cell. It shows the layout; the file shows the text."""

from io import BytesIO
from tempfile import NamedTemporaryFile

import click
from PIL import Image
from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

from agent_core.errors import SetupError

LARGEST = (72, 48)  # pixels


def open_in_viewer(jpeg: bytes) -> str:
    """Gives a sentence that says where the picture is. The file stays, since the viewer reads it later."""
    try:
        with NamedTemporaryFile(prefix="cachewatch-", suffix=".jpg", delete=False) as file:
            file.write(jpeg)
    except OSError as error:
        raise SetupError(f"the screenshot cannot be saved: {error.strerror}") from error
    return f"{'Found no viewer. Saved as' if click.launch(file.name) else 'Saved as'} {file.name}"


class Screenshot(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._image: Image.Image | None = None
        self._scaled: Image.Image | None = None

    def show(self, jpeg: bytes | None) -> None:
        self._image = self._scaled = None
        if jpeg and not self.app.no_color:
            try:
                image = Image.open(BytesIO(jpeg))
                image.thumbnail(LARGEST)
                self._image = image.convert("RGB")
            except (OSError, Image.DecompressionBombError):
                pass  # a damaged picture has no preview
        self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        if not self._image or width < 2:
            return 0
        self._scaled = self._image.copy()
        self._scaled.thumbnail((width, LARGEST[1]))
        return self._scaled.height // 2

    def render_line(self, y: int) -> Strip:
        image = self._scaled
        if not image or 2 * y + 1 >= image.height:
            return Strip.blank(self.size.width, self.rich_style)
        pixels = image.crop((0, 2 * y, image.width, 2 * y + 2)).tobytes()
        colours = [Color.from_rgb(*pixels[start : start + 3]) for start in range(0, len(pixels), 3)]
        pairs = zip(colours[: image.width], colours[image.width :], strict=True)
        cells = [Segment("▀", Style.from_color(upper, lower)) for upper, lower in pairs]
        return Strip(cells).adjust_cell_length(self.size.width, self.rich_style)
