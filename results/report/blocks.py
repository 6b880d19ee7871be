"""What a page is made of. Each kind of block has a macro of its name in `blocks.html`."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from results.tables.score_tables import TextTable

Figure = dict[str, Any]
"""Plotly's `data` and `layout`."""


@dataclass(frozen=True)
class Block:
    kind: ClassVar[str] = "note"
    title: str
    caption: str


@dataclass(frozen=True)
class Chart(Block):
    kind: ClassVar[str] = "chart"
    choices: dict[str, Figure]
    """If there are several, the reader picks one by its name."""

    is_wide: bool = False


@dataclass(frozen=True)
class Panels(Block):
    """Small charts side by side."""

    kind: ClassVar[str] = "panels"
    figures: dict[str, Figure]


@dataclass(frozen=True)
class Listing(Block):
    kind: ClassVar[str] = "listing"
    table: TextTable


@dataclass(frozen=True)
class Example:
    name: str
    confidence: float
    image: str | None
    """A data URI."""

    text: str | None = None


@dataclass(frozen=True)
class Card:
    number: int
    anchor: str
    title: str
    colour: str
    facts: str
    examples: dict[str, list[Example]]
    features: list[dict[str, Any]]


@dataclass(frozen=True)
class Cards(Block):
    kind: ClassVar[str] = "cards"
    cards: list[Card]


@dataclass(frozen=True)
class Excerpts(Block):
    """Long texts, each folded under its heading."""

    kind: ClassVar[str] = "excerpts"
    texts: dict[str, str]


@dataclass(frozen=True)
class Step:
    reason: str
    command: str | None = None


@dataclass(frozen=True)
class Fact:
    headline: str
    detail: str
    tone: str = "plain"
    """Or `good`, `mixed` or `poor`."""


@dataclass(frozen=True)
class Group:
    """A cluster or a class on the first screen. One without a number stands for all the rest."""

    number: int | None
    name: str
    size: str
    length: int
    """Of its bar, in per cent."""

    colour: str


@dataclass(frozen=True)
class Verdict:
    headline: str
    detail: str
    facts: dict[str, Fact]
    warnings: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    """Phrases of the warnings, and the anchors that they lead to."""

    groups: list[Group] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    effects: Listing | None = None
    """Of a grid with seeds, as the findings are."""
