"""Marks the rows of a table that are no samples, in the same way for every format."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.core.errors import InputError
from training.data.missing import Missing
from training.data.schema import Schema
from training.data.tables import cells as columns
from training.data.tables.cells import as_mask, as_text, is_flat, is_text, matching, surveyed
from training.data.tables.numbers import look_like_numbers, read_numbers
from training.data.tables.table import Table
from training.data.tables.totals import totals_in

BLANK = "the row is blank"
SURVEYED_COLUMNS = 12
MAX_HEADER_ROWS = 3
MAX_FOOTER_ROWS = 12
MIN_ROWS = 4
"""Fewer do not show what the samples look like."""
_REMARK = (
    r"(?i)^(```|\(\d+ rows?\b|©|(source|notes?|generated|exported|created|printed)( on| by| at|:))"
)


def with_skipped_rows(table: Table, schema: Schema) -> Table:
    """Blank rows, further header lines, comments, footers and totals go into `skipped`."""
    names = [name for name in table.columns if is_flat(table.types[name])]
    if not names or any(map(columns.is_encoded_image, table.types.values())):
        return table
    missing, content = schema.missing, table.read(_surveyed_columns(table, names, schema))
    index = [name for name in content.column_names if table.is_saved_index(name)]
    own = [name for name in table.columns if name not in index] or index
    is_lone = _are_empty(table, content, own[1:], missing)
    is_blank = is_lone & _are_empty(table, content, own[:1], missing)
    reasons = dict.fromkeys(np.flatnonzero(is_blank).tolist(), BLANK)
    numbers = {
        name: read_numbers(content[name], missing, table.decimal)
        for name in content.column_names
        if name not in index and look_like_numbers(content[name], missing)
    }
    found: list[tuple[np.ndarray, str]] = [
        (_repeat_header(table, content, own), "it repeats the header")
    ]
    if table.count - len(reasons) >= MIN_ROWS:
        is_word = np.zeros((len(numbers), table.count), bool)
        for marks, each in zip(is_word, numbers.values(), strict=True):
            marks[each.others] = True
        x = np.array([each.values for each in numbers.values()]).reshape(-1, table.count).T
        words = [name for name in content.column_names if name not in numbers]
        if own[0] in content.column_names and own[1:]:
            is_remark = _are_remarks(
                content[own[0]], is_lone, np.isnan(x).all(axis=1), own[0] in numbers
            )
            found.append((is_remark, "it is a comment or a footer"))
        is_wordy = (is_word.sum(axis=0) > 1) & np.isnan(x).all(axis=1)
        is_wordy &= is_wordy.sum() <= max(MAX_HEADER_ROWS, 0.05 * table.count)
        _check_no_other_header(table, content, is_wordy)
        if not any(columns.is_prose(as_text(surveyed(content[name]))) for name in words):
            found.append((is_wordy, "it has words where the others have numbers"))
        found.append((_extend_header(content, is_word, x, is_blank), "it belongs to the header"))
        if numbers and not schema.keeps_totals:
            rows = np.flatnonzero(~np.any([is_blank, *(marks for marks, _ in found)], axis=0))
            worded = [name for name in own[:1] if name in numbers and len(numbers[name].others)]
            titled = dict.fromkeys([*index, *worded, *words[:2]])
            titles = [table.column(n).take(rows) for n in titled if is_text(table.types[n])]
            is_total = np.zeros(table.count, bool)
            is_total[rows] = totals_in(x[rows], list(map(as_text, titles)))
            found.append((is_total, "it sums up others; data.totals=keep makes it a sample"))
    for marks, reason in reversed(found):
        reasons |= dict.fromkeys(np.flatnonzero(marks).tolist(), reason)
    return replace(table, skipped=dict(sorted(reasons.items())))


def _surveyed_columns(table: Table, names: list[str], schema: Schema) -> list[str]:
    """The first few, which name a row, and then those that hold numbers."""
    first, later = (
        names[: SURVEYED_COLUMNS // 2],
        names[SURVEYED_COLUMNS // 2 : 10 * SURVEYED_COLUMNS],
    )
    if len(names) > SURVEYED_COLUMNS:
        head = table.head(MAX_FOOTER_ROWS, later)
        later.sort(key=lambda name: not look_like_numbers(head[name], schema.missing))
    return [*first, *later][:SURVEYED_COLUMNS]


def _are_empty(table: Table, content: pa.Table, names: list[str], missing: Missing) -> np.ndarray:
    """Mark the rows with no value in these columns. Most are ruled out by the first few."""
    rows = np.arange(table.count)
    for name in (name for name in names if name in content.column_names):
        rows = rows[_is_empty(content[name].take(rows), missing)]
    unread = [name for name in names if name not in content.column_names]
    if unread and len(rows):
        chunks = table.take(rows).chunks(4096, unread)
        parts = [np.all([_is_empty(c, missing) for c in chunk.columns], axis=0) for chunk in chunks]
        rows = rows[np.concatenate(parts)]
    return np.bincount(rows, minlength=table.count) > 0


def _is_empty(cells: pa.ChunkedArray, missing: Missing) -> np.ndarray:
    cells = missing.without_any(cells) if is_text(cells.type) else cells
    return as_mask(cells.is_null(nan_is_null=True))


def _repeat_header(table: Table, content: pa.Table, own: list[str]) -> np.ndarray:
    repeats = np.full(table.count, len(own) > 1)
    for name in (name for name in own if name in content.column_names and repeats.any()):
        text = content[name] if is_text(content[name].type) else pa.nulls(table.count, pa.string())
        repeats &= as_mask(pc.equal(pc.utf8_trim(text, " \ufeff"), name))
    return repeats & (content.num_columns > 1)


def _check_no_other_header(table: Table, content: pa.Table, is_wordy: np.ndarray) -> None:
    """Beneath a header with its names in another order, every value is in the wrong column."""
    rows = np.flatnonzero(is_wordy)
    for row, cells in zip(rows.tolist(), content.take(rows).to_pylist(), strict=True):
        words = {name: str(cell).strip() for name, cell in cells.items()}
        moved = [word for name, word in words.items() if word != name and word in table.types]
        if len(set(moved)) > 1:
            raise InputError(
                f"{table.name}: {table.row_name(row)} is a second header, with '{moved[0]}' in "
                "another place. Give all the rows the columns in one order."
            )


def _are_remarks(
    first: pa.ChunkedArray, is_lone: np.ndarray, lacks_numbers: np.ndarray, holds_numbers: bool
) -> np.ndarray:
    """Of the rows that fill only the first column, those whose cell is unlike the others there."""
    if not (is_lone | lacks_numbers).any() or not is_text(first.type):
        return np.zeros(len(first), bool)
    text, usual = as_text(first), as_text(first.filter(~is_lone))
    is_last = np.arange(len(first)) >= len(first) - MAX_FOOTER_ROWS
    is_remark = is_last & matching(text, _REMARK)
    is_comment = np.zeros(len(first), bool)
    if not columns.is_prose(sample := surveyed(usual)):
        if columns.share_matching(sample, "^#") < 0.5:  # A comment may have commas in it.
            is_comment = matching(text, "^(# |##)") & lacks_numbers
            is_comment |= matching(text, "^(#|//|% )") & is_lone
        has_spaces = columns.share_matching(sample, r"\pL\s") > 0.1
        form = r"\pL{3}" if holds_numbers else r"(\s+\S+){3}" if has_spaces else r"\s"
        is_remark |= is_last & matching(text, form)
    return is_comment | (is_lone & is_remark & ~as_mask(pc.is_in(text, usual.combine_chunks())))


def _extend_header(
    content: pa.Table, is_word: np.ndarray, x: np.ndarray, is_blank: np.ndarray
) -> np.ndarray:
    """Mark leading rows of units or of sub-questions: no number, and words found in no sample."""
    is_header, first_rows = np.zeros(len(content), bool), np.flatnonzero(~is_blank)
    for row in first_rows[: min(MAX_HEADER_ROWS, len(first_rows) - MIN_ROWS + 1)].tolist():
        texts = [column for column in content.columns if is_text(column.type)]
        filled = [column for column in texts if as_text(column[row : row + 1])[0].is_valid]
        below = [column[row + 1 :][: 50 * columns.SURVEYED_CELLS] for column in filled]
        # In a column of categories, a sample's value would recur.
        coded = [
            (column[row], rest)
            for column, rest in zip(filled, below, strict=True)
            if pc.count_distinct(rest).as_py() <= len(rest) / 4
        ]
        are_new = all(rest.index(cell).as_py() < 0 for cell, rest in coded)
        words, lacks_id = int(is_word[:, row].sum()), not content[0][row].is_valid
        is_sure = words > 1 or (words == 1 and (len(filled) == 1 or len(coded) > 0))
        is_sure |= len(coded) > (1 if lacks_id else 3)
        if np.isfinite(x[row]).any() or not (is_sure and are_new):
            break
        is_header[row] = True
    return is_header
