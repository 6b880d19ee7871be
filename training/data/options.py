"""How to read data, for the cases where it cannot be seen from the files."""

import codecs
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, field_validator

from training.core.growing import Growing
from training.data.names import clean_name


def _name(value: Any) -> Any:
    """YAML reads a column called 2024 as a number."""
    return str(value) if type(value) is int else value


def _names(value: Any) -> Any:
    if value is None:
        return []
    return [_name(item) for item in value] if isinstance(value, list) else [_name(value)]


def _names_or_none(value: Any) -> Any:
    return None if value is None else _names(value)


Name = Annotated[str, BeforeValidator(_name)]
Names = Annotated[list[str], BeforeValidator(_names)]

FILE_FORMAT_KEYS = {"delimiter", "decimal", "skip_rows", "header", "encoding", "sheet"}


class ReadOptions(Growing):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    labels: Name | None = None
    """A column, an array in the same file, a file of its own, or `folders`."""

    id: Name | None = None
    ignore: Names = Field(default_factory=list)
    categories: Names = Field(default_factory=list)
    numbers: Names = Field(default_factory=list)
    """Columns to read as numbers, whatever they look like. Any other cell is missing."""

    text: Annotated[list[str] | None, BeforeValidator(_names_or_none)] = None
    """The columns of free text. By default, those that look like it."""

    missing: Names = Field(default_factory=list)
    """More ways in which the data writes a missing value."""

    views: dict[str, Names] = Field(default_factory=dict)
    """Named groups of columns, which may use the wildcards * and ?."""

    kind: Literal["auto", "images", "vectors"] = "auto"
    channels: Literal["auto", "first", "last"] = "auto"
    samples: Literal["auto", "rows", "columns"] = "auto"

    delimiter: str | None = None
    decimal: Literal["auto", "point", "comma"] = "auto"
    skip_rows: int | None = Field(default=None, ge=0)
    header: bool | None = None
    encoding: str = "utf-8"
    sheet: Name | None = None
    totals: Literal["skip", "keep"] = "skip"
    """What becomes of a row that sums up the others."""

    @property
    def typed_columns(self) -> set[str]:
        """Those whose kind the user has named."""
        return set(map(clean_name, [*self.categories, *self.numbers, *(self.text or ())]))

    @field_validator("delimiter")
    @classmethod
    def _is_one_character(cls, delimiter: str | None) -> str | None:
        delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
        if delimiter is not None and len(delimiter) != 1:
            raise ValueError(f"'{delimiter}' is not a delimiter. Give one character, or `tab`.")
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str) -> str:
        try:
            b"a".decode(encoding, "ignore")
        except LookupError:
            raise ValueError(
                f"'{encoding}' is not an encoding. Common ones are utf-8, cp1252 and utf-16."
            ) from None
        return codecs.lookup(encoding).name
