"""The text of a PDF, and a picture of one of its pages."""

import cmath
import io
import math
import re
from collections import defaultdict
from pathlib import Path

import pypdfium2
from pypdfium2 import raw

from agent_core.browser.documents.content import ContentWriter, Unreadable
from agent_core.browser.documents.layout import Box, arrange

_WORD = re.compile(r"[^\s\x02\ufffe]+[\x02\ufffe]?")  # PDFium's marks for a hyphen that ends a line
_STAMP_CHARS = 200  # a scanner or an archive often adds a line of real text
_JPEG_QUALITY = 75


def read_pdf(path: Path, writer: ContentWriter) -> None:
    pdf = _open(path)
    for index in range(len(pdf)):
        start, heading = writer.position, f"## Page {index + 1} of {len(pdf)}"
        writer.content.pages.append(start)
        try:
            page = _page(pdf, index)
            words = _words(page)
        except pypdfium2.PdfiumError:
            writer.add(f"{heading} (damaged: it could not be read)")
            continue
        if _is_scan(page, sum(len(word.text) for group in words for word in group)):
            writer.content.scans.append(start)
            heading += " (scanned: its words are only in its picture)"
        writer.add(heading)
        for group in words:
            for block in arrange(group):
                writer.add(block) if isinstance(block, str) else writer.add_table(block)
        page.close()


def render_page(path: Path, index: int, longest_side: int) -> bytes:
    page = _page(_open(path), index)
    image = page.render(scale=(longest_side - 0.5) / max(page.get_size())).to_pil()
    jpeg = io.BytesIO()
    image.convert("RGB").save(jpeg, "JPEG", quality=_JPEG_QUALITY)
    return jpeg.getvalue()


def _open(path: Path) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable("it is encrypted with a password") from None
        raise


def _page(pdf: pypdfium2.PdfDocument, index: int) -> pypdfium2.PdfPage:
    """With what was filled into its form, which is no part of a page until it is flattened."""
    page = pdf[index]
    if raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY) == raw.FLATTEN_SUCCESS:
        page.close()
        return pdf[index]
    return page


def _words(page: pypdfium2.PdfPage) -> list[list[Box]]:
    """One list for each direction of writing, turned upright, so that a watermark stays out of the rows."""
    characters = page.get_textpage()
    codes = (raw.FPDFText_GetUnicode(characters, index) for index in range(characters.count_chars()))
    text = "".join(chr(code or 0xFFFD) for code in codes)
    spaces = {
        hit.end() for hit in re.finditer(" ", text) if not raw.FPDFText_IsGenerated(characters, hit.start())
    }
    by_angle: dict[int, list[Box]] = defaultdict(list)
    for word in _WORD.finditer(text):
        degrees = _angle(characters, word.start())
        box = _upright_box(characters, word, degrees)
        box.stands_apart = bool(spaces) and word.start() not in spaces
        by_angle[degrees].append(box)
    return sorted(by_angle.values(), key=len, reverse=True)


def _angle(characters: pypdfium2.PdfTextPage, index: int) -> int:
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(characters, index, matrix)
    return round(math.degrees(math.atan2(matrix.b, matrix.a)) / 15) * 15 % 360


def _upright_box(characters: pypdfium2.PdfTextPage, word: re.Match[str], degrees: int) -> Box:
    ends = (characters.get_charbox(index, loose=True) for index in (word.start(), word.end() - 1))
    turn = cmath.rect(1, -math.radians(degrees))
    corners = [complex(x, y) * turn for box in ends for x, y in (box[:2], box[2:])]
    xs, ys = [corner.real for corner in corners], [-corner.imag for corner in corners]
    text = re.sub("[\x02\ufffe]", "-", word[0]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return Box(text, min(xs), max(xs), min(ys), max(ys), word.start())


def _is_scan(page: pypdfium2.PdfPage, chars: int) -> bool:
    if not chars:
        return bool(raw.FPDFPage_CountObjects(page))
    if chars > _STAMP_CHARS:
        return False
    bounds = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(covered > math.prod(page.get_size()) / 3)
