"""Terminal output in which users' text stays text."""

import re
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from training.core.errors import without_passwords

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
PIPE_WIDTH = 160


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False, force_jupyter=False)
    if not made.is_terminal:
        made.width = PIPE_WIDTH
    return made


def plain(text: object, style: str = "") -> Text:
    """Neither Rich's markup nor a terminal's escape codes in `text` take effect."""
    return Text(_CONTROL.sub("�", without_passwords(str(text))), style=style)


def say(text: object, style: str = "", *, stderr: bool = False) -> None:
    """Print without breaking lines, so that a path can be copied."""
    console(stderr=stderr).print(plain(text, style), soft_wrap=True)


def table(headers: Iterable[str], rows: Iterable[Iterable[object]]) -> Table:
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        made.add_column(plain(header), overflow="fold")
    for row in rows:
        made.add_row(*(plain("" if cell is None else cell) for cell in row))
    return made


def topics(pairs: Iterable[tuple[str, str]]) -> Table:
    made = Table.grid(padding=(0, 2))
    made.add_column(style="dim")
    made.add_column(overflow="fold")
    for topic, text in pairs:
        made.add_row(plain(f"  {topic}"), plain(text))
    return made
