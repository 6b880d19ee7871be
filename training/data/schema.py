"""How a data set is read. It is inferred once, stored with the sweep, and then applied."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from training.core.errors import InputError
from training.core.growing import Growing
from training.data.missing import Missing
from training.data.options import ReadOptions

EmbeddingKind = Literal["sentences", "words", "sentences and words", "sparse"]


class SchemaMismatch(InputError):
    """The data is not what the stored schema was inferred from."""


class Column(Growing):
    """One column of a table that gives features."""

    name: str
    kind: Literal["number", "list", "category"] = "number"
    width: int = 1
    categories: list[str] = []  # noqa: RUF012 (pydantic copies it)
    decimal: str | None = None
    """The training data's mark, for new data that does not show its own."""
    unit: str = ""
    per_cent: float | None = 100
    """What 45% is divided by. With None the column is no share, and 45% is refused."""
    skips_words: bool = False
    """Whether a cell that is no number counts as missing."""
    is_padded: bool = False
    """Whether a list may be shorter than `width`."""
    latitude: str | None = None
    """Given if this is a longitude. The place's x, y and z then follow its degrees."""

    @property
    def feature_names(self) -> list[str]:
        if self.kind == "category":
            return [f"{self.name}={category}" for category in self.categories]
        if self.latitude:
            return [self.name, *(f"{axis}({self.latitude}, {self.name})" for axis in "xyz")]
        is_list = self.kind == "list"
        return [f"{self.name}[{i}]" for i in range(self.width)] if is_list else [self.name]


class ViewLayout(Growing):
    name: str
    width: int
    columns: list[Column] | None = None
    """None for an array, whose features have only a position."""
    offsets: dict[int, float] = {}  # noqa: RUF012 (pydantic copies it)
    """By feature, what is subtracted before its values become float32."""
    embedding: EmbeddingKind | None = None
    names: Sequence[str] | None = None
    """Of an array's features, if its file has them."""

    @property
    def feature_names(self) -> list[str]:
        if self.columns is None:
            return list(self.names or (f"{self.name}[{i}]" for i in range(self.width)))
        return [name for column in self.columns for name in column.feature_names]


@dataclass(frozen=True)
class Origin:
    """Where an embedded view's content lies among the views of the input."""

    view: str
    position: int
    columns: tuple[str, ...]
    """Of text, which are joined. A sparse matrix has none."""
    is_whole_view: bool

    @property
    def name(self) -> str:
        return " + ".join(self.columns) or self.view


@dataclass(frozen=True)
class LeftOut:
    source: str
    name: str
    reason: str


class TableSchema(BaseModel):
    columns: list[str]
    """All of them, whatever their role."""
    id: str | None = None
    keys: list[str] = []
    """The columns by which other files may be matched to it, the likeliest first."""
    text: list[str] = []
    image: str | None = None


class Schema(BaseModel):
    """A part that is None has not been inferred yet."""

    missing: Missing = Missing()
    tables: list[TableSchema] | None = None
    views: list[ViewLayout] | None = None
    """Each feature's column, unit and categories. Images have none."""
    embedded: list[Origin] | None = None
    hint_columns: list[str] = []
    """They stay left out when the hints later come from a file."""
    left_out: list[LeftOut] = []
    notes: list[str] = []
    warnings: list[str] = []
    keeps_totals: bool = False
    per_cent: float = 100
    keeps_depth: bool = True
    """Whether 16-bit colour and a TIFF's further pages are read."""
    is_framed: bool = True
    """Whether a pretrained encoder crops images as its processor does, or stretches them."""
    is_migrated: bool = False
    """If so, `tables` lists only the columns in use, and views may be joined by position."""

    @property
    def holds_images(self) -> bool | None:
        return None if self.views is None else not self.views

    @property
    def adds_words(self) -> bool:
        """Whether texts get their words beside their embedding. A stored sweep may have none."""
        kinds = [view.embedding for view in self.views or ()]
        return "sentences" not in kinds and not self.is_migrated

    @property
    def feature_columns(self) -> list[str]:
        columns = [column.name for view in self.views or () for column in view.columns or ()]
        return [*columns, *(name for origin in self.embedded or () for name in origin.columns)]

    def with_options(self, options: ReadOptions) -> "Schema":
        """A copy for one reading to add to."""
        lists = {name: list(getattr(self, name)) for name in ("left_out", "notes", "warnings")}
        missing = self.missing.model_copy(update={"given": options.missing})
        keeps_totals = self.keeps_totals or options.totals == "keep"
        return self.model_copy(update={**lists, "missing": missing, "keeps_totals": keeps_totals})

    def for_other_data(self) -> "Schema":
        """Only what the user has said of the columns still holds."""
        return Schema(hint_columns=self.hint_columns)

    def table_like(self, columns: Sequence[str]) -> TableSchema | None:
        """The stored table that shares the most of these columns, as files may change places."""
        present = set(columns)
        return max(self.tables or (), key=lambda t: len(present & set(t.columns)), default=None)
