"""The one join. Views, labels and hints all find their samples through `samples_of`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.core.errors import InputError, listing
from training.data.names import is_named_like_id
from training.data.source import INDEX, Source, TableView
from training.data.subsets import subset
from training.data.tables.cells import as_mask, one_spelling
from training.data.tables.forms import are_nearly_distinct, without_midnight
from training.data.tables.shared_columns import shared_columns

NO_SAMPLE = -1


class Match(NamedTuple):
    samples: np.ndarray
    """For each row of the other side, its sample or NO_SAMPLE."""
    keys: pa.ChunkedArray | None = None
    """The other side's. None if the two were matched by position."""


def samples_of(source: Source, other: Source, is_used: np.ndarray, *, is_bare: bool) -> Match:
    """Match on the key that both share. Only the rows that `is_used` marks must have a sound one.

    Position serves where neither side has a key, or where one `is_bare`: a plain list or array.
    """
    for own, theirs in _key_pairs(source, other):
        samples = _by_key(source, source.keys[own], other, other.keys[theirs], is_used)
        if (samples[is_used] != NO_SAMPLE).any():
            _check_keys_agree(source, other, samples, used=own)
            _check_is_the_only_way(source, other, (own, theirs), samples, is_used)
            return Match(samples, other.keys[theirs])
        if own.lower() == theirs.lower() and not is_bare:
            break
    keyed = [each for each in (source, other) if has_key(each)]
    if keyed[1:] and not is_bare:
        raise InputError(
            f"{other.name} cannot be matched to {source.name}: its id '{_first_id(other)}' is not "
            f"an id of the data, such as '{_first_id(source)}', and neither is any other."
        )
    if keyed and not is_bare:
        keyless = other if keyed[0] is source else source
        raise InputError(
            f"{keyed[0].name} has ids, such as '{_first_id(keyed[0])}', and {keyless.name} has "
            "none, so their rows cannot be matched. Give both the ids. If they are in the same "
            f"order, take '{keyed[0].id_column}' out, as with --set data.ignore=[NAME]."
        )
    samples = _by_position(source, other)
    _check_keys_agree(source, other, samples, used=None)
    return Match(samples)


def join_views(sources: list[Source], *, may_use_position: bool) -> Source:
    if len(sources) == 1:
        return sources[0]
    if pictures := [source.name for source in sources if source.images]:
        raise InputError(
            f"Several paths are views of the same samples, but {pictures[0]} holds images, which "
            "cannot be one of several views. Give one folder, file or array of images."
        )
    anchor = next(filter(has_key, sources), None) or min(sources, key=lambda each: each.count)
    aligned = [
        each if each is anchor else _aligned(anchor, each, may_use_position) for each in sources
    ]
    names = Counter(view.name for source in sources for view in source.views)
    labelled = next((source for source in aligned if source.labels is not None), anchor)
    return replace(
        anchor,
        name=listing(source.name for source in sources),
        views=[
            view if names[view.name] == 1 else replace(view, name=f"{view.name} ({position})")
            for position, source in enumerate(aligned, start=1)
            for view in source.views
        ],
        keys={name: keys for each in aligned for name, keys in each.keys.items()} | anchor.keys,
        labels=labelled.labels,
        labels_from=f"{labelled.labels_from} of {labelled.name}",
        hints=next((source.hints for source in aligned if source.hints is not None), None),
        columns=[name for source in sources for name in source.columns],
        honoured={key for source in sources for key in source.honoured},
        is_one_split=all(source.is_one_split for source in sources),
        notes=[note for source in aligned for note in source.notes],
        warnings=[warning for source in sources for warning in source.warnings],
        left_out=[item for source in sources for item in source.left_out],
    )


def _aligned(anchor: Source, view: Source, may_use_position: bool) -> Source:
    is_bare = not all(each.is_table or each.keys for each in (anchor, view))
    is_bare |= may_use_position and not (has_key(anchor) and has_key(view))
    samples, keys = samples_of(anchor, view, np.ones(view.count, bool), is_bare=is_bare)
    rows = np.flatnonzero(samples != NO_SAMPLE)
    counts = np.bincount(samples[rows], minlength=anchor.count)
    if keys is not None and counts.max() > 1:
        raise repeated_id(view.name, keys[int(np.argmax(samples == counts.argmax()))].as_py())
    _check_has_ids(anchor, anchor.ids_at(np.arange(anchor.count)), counts == 0)
    absent = [(view, anchor, anchor.ids_at(np.flatnonzero(counts == 0)))]
    absent += [] if keys is None else [(anchor, view, keys.filter(samples == NO_SAMPLE))]
    for lacking, holder, ids in absent:
        if len(ids):
            raise InputError(
                f"Every view needs every sample, but {lacking.name} lacks {len(ids):,} id(s) of "
                f"{holder.name}: {listing(ids[:5].to_pylist())}. Add or remove those rows."
            )
    if keys is None or is_counter(keys):
        _check_columns_agree(anchor, view, samples)
    how = "in their order" if keys is None else "by id"
    notes = [*view.notes, f"{view.name}: its rows were matched to {anchor.name} {how}."]
    notes += [f"{view.name}: row {row} is left out: {why}." for row, _, why in view.other_rows[:20]]
    return replace(subset(view, rows[np.argsort(samples[rows])]), notes=notes)


def has_key(source: Source) -> bool:
    """A saved index that only counts the rows says no more than their positions do."""
    return source.ids is not None and not (source.id_column == INDEX and is_counter(source.ids))


def _first_id(source: Source) -> str:
    return next(iter(source.ids_at(np.arange(source.count)).drop_null().to_pylist()[:1]), "")


def is_counter(keys: pa.ChunkedArray) -> bool:
    first = keys[0].as_py()
    if first not in ("0", "1"):
        return False
    return keys.equals(pa.chunked_array([int(first) + np.arange(len(keys))]).cast(pa.string()))


def _key_pairs(source: Source, other: Source) -> list[tuple[str, str]]:
    """The likeliest first. Numbers that only count each file's rows come late, the index last."""
    own, theirs = (
        [name for name, keys in each.keys.items() if name != INDEX or not is_counter(keys)]
        for each in (source, other)
    )
    distinct = {name: pc.count_distinct(source.keys[name]).as_py() for name in own}
    own = [
        n for n in own if n == source.id_column or are_nearly_distinct(distinct[n], source.count)
    ]

    def rank(pair: tuple[str, str]) -> tuple[bool, ...]:
        are_counters = is_counter(source.keys[pair[0]]) and is_counter(other.keys[pair[1]])
        is_alike, is_the_id = pair[0].lower() == pair[1].lower(), pair[0] == own[0]
        is_called_id = is_the_id and pair[1].lower() == "id"  # As in the file that `ask` writes.
        signs = (is_alike and is_the_id, is_called_id, is_alike)
        return INDEX in pair, not any(signs), are_counters, *(not sign for sign in signs)

    pairs = [
        (one, two)
        for one in own
        for two in theirs
        if two.lower() in (one.lower(), "id") or two == other.id_column
        if INDEX not in (one, two) or (one, two) == (source.id_column, other.id_column)
    ]
    indexes = [each.keys[INDEX] for each in (source, other) if INDEX in each.keys]
    # pandas counts rows from 0, and R from 1.
    are_shifted = all(map(is_counter, indexes)) and len({each[0].as_py() for each in indexes}) > 1
    are_indexed = len(indexes) == 2 and not are_shifted
    return [*sorted(pairs, key=rank), *[(INDEX, INDEX)] * are_indexed]


def _by_key(
    source: Source,
    own: pa.ChunkedArray,
    other: Source,
    theirs: pa.ChunkedArray,
    is_used: np.ndarray,
) -> np.ndarray:
    if own.equals(theirs):
        return np.arange(source.count)
    best, most = np.full(other.count, NO_SAMPLE), 0
    for spelt, wanted in _spellings(own, theirs, has_files=source.images is not None):
        found = pc.index_in(wanted, spelt, skip_nulls=True).fill_null(NO_SAMPLE).to_numpy()
        if (count := int((found[is_used] != NO_SAMPLE).sum())) > most:
            best, most, chosen = found, count, spelt
        if most >= min(is_used.sum(), source.count):
            break
    if not most:
        return best
    _check_has_ids(other, theirs, is_used)
    firsts = pc.index_in(chosen, chosen).to_numpy()
    repeated = np.isin(best, firsts[firsts != np.arange(source.count)]) & is_used
    if repeated.any():
        raise repeated_id(source.name, theirs[int(repeated.argmax())].as_py())
    return best


def _spellings(
    own: pa.ChunkedArray, theirs: pa.ChunkedArray, *, has_files: bool
) -> Iterator[tuple[pa.ChunkedArray, pa.ChunkedArray]]:
    """From the exact one on. A spreadsheet drops leading zeros, and keeps `ask`'s apostrophe."""
    yield own, theirs
    own, theirs = (pc.utf8_normalize(_without(each, "^'"), "NFC") for each in (own, theirs))
    yield own, theirs
    yield one_spelling(without_midnight(own)), one_spelling(without_midnight(theirs))
    if has_files:  # Lists of images often give file names without their folder or their ending.
        theirs = _without(pc.replace_substring(theirs, "\\", "/"), r"^\./")
        for pattern in ("^$", "^.*/", r"^.*/|\.[^./]*$"):
            yield _without(own, pattern), theirs


def _without(text: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.replace_substring_regex(text, pattern, "")


def _check_has_ids(source: Source, keys: pa.ChunkedArray, is_used: np.ndarray) -> None:
    if (is_blank := is_used & as_mask(keys.is_null())).any():
        raise _unmatchable(
            source.name, f"data row {source.rows[is_blank.argmax()] + 1:,} has no id"
        )


def repeated_id(name: str, key: str) -> InputError:
    return _unmatchable(name, f"the id '{key}' occurs more than once")


def _unmatchable(name: str, problem: str) -> InputError:
    return InputError(
        f"{name} is matched to other files by id, but {problem}. Mend it, or name another column "
        "with --set data.id=NAME."
    )


def _by_position(source: Source, other: Source) -> np.ndarray:
    """One side may lack the other's blank rows or totals, or have a line for each of them."""
    sides = (source, other)
    totals = [each.count + len(each.other_rows) for each in sides]
    filled = [
        np.arange(s.count) if s.is_blank is None else np.flatnonzero(~s.is_blank) for s in sides
    ]
    samples = np.full(other.count, NO_SAMPLE)
    if totals[0] == totals[1]:
        _, own, theirs = np.intersect1d(source.rows, other.rows, return_indices=True)
        samples[theirs] = own
        if source.count == other.count > len(own):
            raise InputError(
                f"{source.name} and {other.name} have no ids, and different rows of them are no "
                "samples, so they cannot be lined up. Remove those rows, or give both the ids."
            )
    elif source.count == other.count:
        samples = np.arange(source.count)
    elif len(filled[0]) == len(filled[1]):
        samples[filled[1]] = filled[0]
    else:
        raise InputError(
            f"Without ids, rows are matched by their position, but {source.name} has "
            f"{source.count:,}, {other.name} has {other.count:,}. Give each an id column."
        )
    return samples


def _check_keys_agree(source: Source, other: Source, samples: np.ndarray, used: str | None) -> None:
    """A further key that both have, with the same values, must not tell of another order."""
    rows = np.flatnonzero(samples != NO_SAMPLE)
    for name in (source.keys.keys() & other.keys.keys()) - {used, INDEX}:
        own, theirs = source.keys[name].take(samples[rows]), other.keys[name].take(rows)
        are_counters = used and is_counter(source.keys[name]) and is_counter(other.keys[name])
        differs = as_mask(pc.not_equal(own, theirs))
        if not are_counters and (differs & as_mask(pc.is_in(theirs, own))).sum() > 1:
            raise _in_other_order(source, other, name, theirs[int(differs.argmax())].as_py())


def _check_columns_agree(source: Source, other: Source, samples: np.ndarray) -> None:
    """Nor must any column that two views hold alike, such as the site or the number of a visit."""
    one, two = (each.views[0] for each in (source, other))
    if isinstance(one, TableView) and isinstance(two, TableView):
        rows = np.flatnonzero(samples != NO_SAMPLE)
        for name, own, theirs in shared_columns(one.table, two.table):
            differs = as_mask(pc.not_equal(own.take(samples[rows]), theirs.take(rows)))
            if differs.any() and name not in source.keys.keys() & other.keys.keys():
                raise _in_other_order(source, other, name, theirs[rows[differs.argmax()]].as_py())


def _in_other_order(source: Source, other: Source, column: str, value: str) -> InputError:
    return InputError(
        f"{source.name} and {other.name} cannot be lined up: '{column}' is in a different order in "
        f"each, as at '{value}'. Sort them alike, or name a column of all-different ids with --set "
        "data.id=NAME."
    )


def _check_is_the_only_way(
    source: Source, other: Source, pair: tuple[str, str], samples: np.ndarray, is_used: np.ndarray
) -> None:
    """A saved index may hold row numbers as well as ids, and `id` may be a table's own key."""
    own, theirs = source.keys[pair[0]], other.keys[pair[1]].filter(is_used)
    rivals: dict[str, pa.ChunkedArray] = {}
    if pair[1] == INDEX != pair[0]:
        for first in (0, 1):
            numbers = pa.chunked_array([first + source.rows]).cast(pa.string())
            rivals[f"row numbers from {first}"] = pc.index_in(theirs, numbers)
    for name in filter(is_named_like_id, other.keys.keys() - source.keys.keys() - {pair[1]}):
        further = other.keys[name].filter(is_used)
        if pc.count_distinct(further).as_py() == len(further):
            rivals[f"'{name}'"] = pc.index_in(further, own)
    for how, found in rivals.items():
        if not found.null_count and not np.array_equal(found, samples[is_used]):
            used = "its saved index" if pair[1] == INDEX else f"'{pair[1]}'"
            raise InputError(
                f"{other.name} can be matched to {source.name} in two ways: by {used} as ids, or "
                f"by {how}. Leave it one column of ids, called '{pair[0]}'."
            )
