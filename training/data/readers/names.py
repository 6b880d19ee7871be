"""Names that mark a column, an array or a row as something other than data."""

import re
from collections.abc import Iterable

from training.errors import InputError, listing

_ID = re.compile(r"(?i:(.*[\s_.-])?(ids?|uuid|guid)|id[\s_-].*)|.*[a-z](Id|ID)")
_PERHAPS_ID = re.compile(
    r"key|name|index|idx|row|sample|file(_?name)?|(file_?|image_?)?path|column0|unnamed: 0"
    r"|__index_level_0__",
    re.IGNORECASE,
)
_LABEL_COLUMN = re.compile(r"(.*[\s_-])?labels?|class|target|truth", re.IGNORECASE)
_LABEL_ARRAY = re.compile(
    r"((train|test|val|valid|validation)[-_])?"
    r"(y|labels?|class(es)?|targets?|gt|gnd|truth|true_?labels?)([-_].*)?",
    re.IGNORECASE,
)
_SPLIT = re.compile(r"(?:^|[-_.])(train|test|val|valid|validation)(?:$|[-_.])", re.IGNORECASE)
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")


def is_named_like_id(name: str, *, loosely: bool = False) -> bool:
    """A loose match, such as `name` or `index`, counts only where all the values differ."""
    return bool(_ID.fullmatch(name) or (loosely and _PERHAPS_ID.fullmatch(name)))


def is_label_column(name: str) -> bool:
    """`y` is not among these: in a table it is as often a coordinate."""
    return bool(_LABEL_COLUMN.fullmatch(name))


def is_total(row_name: str) -> bool:
    return row_name.lower().rstrip(":") in _TOTALS


def is_label_array(name: str) -> bool:
    return bool(_LABEL_ARRAY.fullmatch(name))


def split_in(name: str) -> str | None:
    """Return `train`, `validation` or `test`, if the name has such a word."""
    word = found[1].lower() if (found := _SPLIT.search(name)) else None
    return "validation" if word in ("val", "valid") else word


def of_other_splits(where: str, names: Iterable[str], wanted: str | None) -> list[str]:
    """Things that are named after different splits are not views of each other."""
    wanted = wanted or "train"
    splits = {name: split for name in names if (split := split_in(name))}
    if len(set(splits.values())) < 2:
        return []
    if wanted not in splits.values():
        raise InputError(f"{where} has no {wanted} split among {listing(splits)}.")
    return [name for name, split in splits.items() if split != wanted]
