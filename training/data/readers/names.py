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
_TOTALS = re.compile(
    r"((grand|overall) )?(totals?|sum|mean|average|avg\.?|median|min|max|count|std|st\.? ?dev\.?|sd"
    r"|gesamt|summe|totaal|totale|合计|合計)( \(.*\))?:?",
    re.IGNORECASE,
)
_KEY = re.compile(
    r"(.* )?(key|pk|no|nr|num|number|code|ref|serial|n°|#)|.+(number|#)|row ?(num|no)|sno"
)
_FOREIGN_KEY = re.compile(r".+(id|key)")
_WORDS_LIKE_KEYS = re.compile(
    r".*([ao]id|fluid|liquid|acid|humid|lipid|rapid|solid|valid|grid|brid|covid|\b[bkm]id|(mon|tur|hoc|whis)key)"
)
_CODE = re.compile(
    r"(.* )?(\w*phone|mobile|cell|fax|tel|zip|post|postal|plz|ssn|isbn) ?(code|number|no)?"
)
_DATE = re.compile(r"(.* )?(date|datum|dob|joined|created|updated)( (of .*|at|on))?")
_TEXT = re.compile(
    r"(.* )?(text|title|headline|subject|summary|abstract|description|review|comment|message|body"
    r"|content|sentence|question|answer|query|tweet|post|feedback|note|ticket|caption)s?( .*)?"
)
_PROPER_NOUN = re.compile(r"(.* )?(\w*name|address|street|author|city|location|path|url)( \d)?")


def is_named_like_id(name: str, *, loosely: bool = False) -> bool:
    """A loose match, such as `name` or `index`, counts only where all the values differ."""
    return bool(_ID.fullmatch(name) or (loosely and _PERHAPS_ID.fullmatch(name)))


def is_label_column(name: str) -> bool:
    """`y` is not among these: in a table it is as often a coordinate."""
    return bool(_LABEL_COLUMN.fullmatch(name))


def is_total(row_name: str) -> bool:
    return bool(_TOTALS.fullmatch(row_name))


def is_named_like_key(name: str) -> bool:
    """As CustomerNo and customerid are. It counts only with values that bear it out."""
    return bool(_KEY.fullmatch(_words(name))) or is_named_like_foreign_key(name)


def is_named_like_foreign_key(name: str) -> bool:
    words = _words(name)
    return bool(_FOREIGN_KEY.fullmatch(words)) and not _WORDS_LIKE_KEYS.fullmatch(words)


def is_named_like_code(name: str) -> bool:
    return bool(_CODE.fullmatch(_words(name))) and _words(name) not in ("post", "cell")


def is_named_like_date(name: str) -> bool:
    return bool(_DATE.fullmatch(_words(name)))


def is_named_like_text(name: str) -> bool:
    return bool(_TEXT.fullmatch(_words(name)))


def is_named_like_proper_noun(name: str) -> bool:
    return bool(_PROPER_NOUN.fullmatch(_words(name)))


def _words(name: str) -> str:
    """CustomerNo. and customer_no both become `customer no`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_.-]+", " ", name).strip().lower()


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
