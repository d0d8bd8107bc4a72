"""Colours. Widgets name the terminal's sixteen, and each theme says what those look like.

The three kinds of token are blue, amber and purple, which stay apart under the common kinds of colour
blindness. No state is told by colour alone: each has a sign and a word too.
"""

from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme

READ = "blue"
WRITE = "yellow"
UNCACHED = "magenta"
ACCENT = "cyan"
GOOD = "green"
WARNING = "yellow"
BAD = "red"
MUTED = "white"
FAINT = "bright_black"
SERIES = (READ, WRITE, UNCACHED, GOOD, BAD, ACCENT)

DARK = Theme(
    "cachewatch-dark",
    primary="#5fd0dc",
    secondary="#4f9cf0",
    accent="#5fd0dc",
    warning="#f2b33d",
    error="#ff7466",
    success="#5ed3a5",
    foreground="#dde3ee",
    background="#10141c",
    surface="#171d28",
    panel="#222a3a",
    text_alpha=1.0,
)
LIGHT = Theme(
    "cachewatch-light",
    primary="#00727f",
    secondary="#2a76cf",
    accent="#00727f",
    warning="#b87400",
    error="#c22f22",
    success="#0b7a54",
    foreground="#1d2433",
    background="#fbfaf7",
    surface="#f1efe9",
    panel="#e2e3e4",
    dark=False,
    text_alpha=1.0,
)


def _terminal(theme: Theme, *, purple: str, muted: str, faint: str) -> TerminalTheme:
    def rgb(*colours: str | None) -> list[tuple[int, int, int]]:
        return [Color.parse(colour or "").rgb for colour in colours]

    hues = (theme.error, theme.success, theme.warning, theme.secondary, purple, theme.primary)
    background, foreground = rgb(theme.background, theme.foreground)
    return TerminalTheme(
        background, foreground, rgb(theme.background, *hues, muted), rgb(faint, *hues, theme.foreground)
    )


DARK_TERMINAL = _terminal(DARK, purple="#a8508f", muted="#8f9bb0", faint="#3d475c")
LIGHT_TERMINAL = _terminal(LIGHT, purple="#7a2160", muted="#5d6678", faint="#c3c6cd")
