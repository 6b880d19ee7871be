"""Names that suggest what a column, an array or a row is. The values must bear a name out."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from training.core.errors import InputError, listing

_THINGS = (
    "user|customer|cust|client|patient|product|item|order|account|session|store|movie|subject"
    "|sample|member|employee|person|student|record|case|device|transaction|passenger|respondent"
    "|participant"
)
_ID = re.compile(
    rf"(?i:(.*[\s_.-])?(ids?|uuid|guid|({_THINGS})(id|key))|id[\s_-].*)|.*[a-z](Id|ID)"
)
_PERHAPS_ID = re.compile(
    r"key|name|index|idx|row|sample|file(_?name)?|(file_?|image_?)?path", re.IGNORECASE
)
_KEY = re.compile(
    r"(.* )?(key|pk|no|nr|num|number|code|ref|serial|n°|#)|.+(number|#|id|key)|row ?(num|no)|sno"
)
_NUMBERED_THING = re.compile(rf"({_THINGS}) ?(no|nr|num|number|code|ref|#)?|[a-z]id|mrn|seqn")
_LABEL_COLUMN = re.compile(r"(.*[\s_-])?labels?|class|target|truth", re.IGNORECASE)
_LABEL_ARRAY = re.compile(
    r"((train|test|val|valid|validation)[-_])?"
    r"(y|labels?|class(es)?|targets?|gt|gnd|truth|true_?labels?)([-_].*)?",
    re.IGNORECASE,
)
_SPLIT = re.compile(r"(?:^|[-_.])(train|test|val|valid|validation)(?:$|[-_.])", re.IGNORECASE)
_PART = re.compile(r"\d+-of-\d+|(part|chunk|shard|batch)[-_. ]?\d+|[-_]\d{4,}\.", re.IGNORECASE)
_POSTCODE = re.compile(r"(.* )?((zip|postal|plz) ?(code)?|post ?code)")
_PHONE = re.compile(r"(.* )?(\w*phone|mobile|cell|fax|tel|ssn|isbn) ?(code|number|no)?")
_DATE = re.compile(r"(.* )?(date|datum|dob|joined|created|updated)( (of .*|at|on))?")
_TEXT = re.compile(
    r"(.* )?(text|title|headline|subject|summary|abstract|description|review|comment|message|body"
    r"|content|sentence|question|answer|query|tweet|post|feedback|note|ticket|caption)s?( .*)?"
    r"|文本|评论|評論|内容|标题|テキスト|本文"
)
_PROPER_NOUN = re.compile(r"(.* )?(\w*name|address|street|author|city|location|path|url)( \d)?")
_COORDINATE = re.compile(r"(.* )?(?:(lat|latitude)|lon|lng|long|longitude)( .*|\d+)?")


class Coordinate(NamedTuple):
    kind: str
    place: tuple[str | None, str | None]
    """The words before and after, which tell one place from another."""


def clean_name(name: object) -> str:
    """One name has one spelling, whether it was typed on a Mac or with a stray space."""
    return unicodedata.normalize("NFC", str(name)).strip()


def natural_order(name: str) -> list[tuple[int, int, str]]:
    """A sort key that puts 2 before 10."""
    parts = re.findall(r"^-[0-9]{1,18}|[0-9]{1,18}|[^0-9]+", name)
    return [(0, int(part), "") if part[-1] in "0123456789" else (1, 0, part) for part in parts]


def is_named_like_id(name: str, *, loosely: bool = False) -> bool:
    """A loose match, such as `name` or `index`, counts only where all the values differ."""
    return bool(_ID.fullmatch(name) or (loosely and _PERHAPS_ID.fullmatch(name)))


def is_named_like_key(name: str) -> bool:
    """As serial_no is, but also copy_number and Chlorid."""
    return bool(_KEY.fullmatch(_words(name))) or is_named_like_id(name, loosely=True)


def is_named_like_numbered_thing(name: str) -> bool:
    """As CustomerNo and `subject` are. Where all its numbers differ, they measure nothing."""
    return bool(_NUMBERED_THING.fullmatch(_words(name)))


def is_label_column(name: str) -> bool:
    """`y` is not among these: in a table it is as often a coordinate."""
    return bool(_LABEL_COLUMN.fullmatch(name))


def is_label_array(name: str) -> bool:
    return bool(_LABEL_ARRAY.fullmatch(name))


def is_part(file_name: str) -> bool:
    """Whether a file is named as one of the parts of an export."""
    return bool(_PART.search(file_name))


def is_named_like_postcode(name: str) -> bool:
    return bool(_POSTCODE.fullmatch(_words(name)))


def is_named_like_phone(name: str) -> bool:
    return bool(_PHONE.fullmatch(_words(name)))


def is_named_like_date(name: str) -> bool:
    return bool(_DATE.fullmatch(_words(name)))


def is_named_like_text(name: str) -> bool:
    return bool(_TEXT.fullmatch(_words(name)))


def is_named_like_proper_noun(name: str) -> bool:
    return bool(_PROPER_NOUN.fullmatch(_words(name)))


def coordinate_in(name: str) -> Coordinate | None:
    found = _COORDINATE.fullmatch(_words(name))
    if found is None:
        return None
    return Coordinate("latitude" if found[2] else "longitude", (found[1], found[3]))


def _words(name: str) -> str:
    """CustomerNo. and customer_no both become `customer no`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_.-]+", " ", name).strip().lower()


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
