"""Finds which lines of a text table are its header and its samples, and how cells are divided."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np

from training.data.options import ReadOptions
from training.data.readers.files import format_of, reading
from training.data.readers.names import is_named_like_text
from training.data.tables.delimited import Shape, filled_lines, head_of, parsed_table, sniffed_shape
from training.data.tables.numbers import decimal_mark_of, is_missing_word, is_written_number
from training.data.tables.table import Table
from training.data.tables.text_lines import LONGEST_LINE
from training.data.tables.totals import without_totals
from training.data.tables.workbooks import csv_line
from training.errors import listing

MAX_FOOTER_ROWS = 12
MAX_UNIT_ROWS = 2
MIN_PROSE_WORDS = 4
SURVEYED_COLUMNS = 200

_COMMENT = re.compile(r'"?(#\s|#$|##|//\s|%\s)')
_WORD_OR_QUOTE = re.compile(r'"(?:[^"\\]|\\.)*"|\S+')
Cells = list[str]


def table_of_samples(path: Path, lines: Iterable[str], options: ReadOptions) -> Table:
    """Comments, titles, units, repeated headers, footers and totals are left out, with a note."""
    rows, lines = _Rows(path), filled_lines(path, lines, options.skip_rows or 0)
    comments, lines = _leading_comments(lines)
    head, lines = head_of(path, lines)
    if not options.delimiter and (divide := _divider_without_delimiter(path, head)):
        head, lines = head_of(path, (csv_line(divide(line)) for line in lines))
        comments = [f"# {csv_line(divide(line.lstrip('#%/ ')))}" for line in comments]
        options = options.model_copy(update={"delimiter": ","})
        if divide is _whole_line and options.header is None:
            is_name = len(head[0].split()) == 1 and is_named_like_text(head[0])
            options = options.model_copy(update={"header": is_name})
    sniffed = [line for line in head if not _COMMENT.match(line)] or head
    delimiter = options.delimiter or _delimiter_other_than_comma(path, sniffed)
    options = options.model_copy(update={"delimiter": delimiter})
    shape = rows.settled(sniffed_shape(path, sniffed, options), sniffed, comments, options)
    table = parsed_table(path, rows.samples(lines, shape), replace(shape, title_rows=0))
    table = replace(
        table,
        notes=[*table.notes, *rows.notes(shape, options)],
        decimal=rows.decimal or (None if shape.delimiter == ";" else "point"),
        shows_decimal=rows.decimal is not None,
    )
    return without_totals(table) if table.is_in_memory else table


def _leading_comments(lines: Iterator[str]) -> tuple[list[str], Iterator[str]]:
    comments: list[str] = []
    for line in lines:
        if not _COMMENT.match(line) and not re.match(r"#\w+[ :=]", line):
            return comments, chain([line], lines)
        comments.append(line)
    return [], iter(comments)


def _divider_without_delimiter(path: Path, head: list[str]) -> Callable[[str], Cells] | None:
    """For columns that only spaces divide, and for a text file with one text on each line."""
    head = [line for line in head if not _COMMENT.match(line)] or head
    words = [_spaced_cells(line) for line in head[len(head) // 2 :]]
    bare = [word for line in head for word in _WORD_OR_QUOTE.findall(line) if word[0] != '"']
    is_even = len({len(row) for row in words}) == 1 and len(words[0]) > head[-1].count("\t") + 1
    has_numbers = all(any(map(is_written_number, row)) for row in words)
    is_one_number = all(re.fullmatch(r"\d{1,3}( \d{3})+\s*", line) for line in head[1:] or head)
    has_delimiter = any(re.search("[,;|]", word) for word in bare)
    has_tabs = len({line.count("\t") for line in head[1:]}) == 1 and "\t" in head[-1]
    if has_tabs and "  " not in head[-1]:
        return None
    cells = [cell for line in head[len(head) // 2 :] for cell in _WORD_OR_QUOTE.findall(line)]
    are_values = np.mean([cell[0] == '"' or is_written_number(cell) for cell in cells]) > 0.5
    # In a CSV, `Class 1` is one cell. So is a lone sentence with a number in it.
    may_be_spaced = are_values or (format_of(path) not in (".csv", ".tsv") and len(head) > 2)
    if is_even and has_numbers and may_be_spaced and not has_delimiter and not is_one_number:
        return _spaced_cells
    is_prose = np.mean([sum(map(str.isalpha, row)) for row in words]) >= MIN_PROSE_WORDS - 1
    # A comma in a sentence has a space after it.
    is_divided = any(
        all(re.search(mark, line) for line in head) for mark in (r"[,;](?! )", r"[|\t]")
    )
    return _whole_line if format_of(path) == ".txt" and is_prose and not is_divided else None


def _whole_line(line: str) -> Cells:
    return [line.strip()]


def _delimiter_other_than_comma(path: Path, head: list[str]) -> str | None:
    """One that gives more rows the same width than commas do, which may be inside numbers."""

    def even_rows(mark: str) -> int:
        with reading(path, "a table"):
            widths = Counter(len(row) for row in csv.reader(head, delimiter=mark) if row[1:])
        return max(widths.values(), default=0)

    counts = {mark: even_rows(mark) for mark in "\t;|,"}
    best = max(counts, key=counts.__getitem__)
    divides_words = counts[best] == counts[","] and re.search(r"\D,|,\D", head[-1])
    return None if best == "," or counts[best] < 0.75 * len(head) or divides_words else best


def _spaced_cells(line: str) -> Cells:
    return [word.removeprefix('"').removesuffix('"') for word in _WORD_OR_QUOTE.findall(line)]


@dataclass
class _Rows:
    """Sorts one file's rows, and remembers what it passed over."""

    path: Path
    decimal: str | None = None
    _header: Cells | None = None
    _unit_rows: int = 0
    _has_lone_cells: bool = False
    """Whether samples with only their first cell filled are usual here."""

    _passed: dict[str, list[str]] = field(default_factory=dict)

    def settled(
        self, shape: Shape, head: list[str], comments: list[str], options: ReadOptions
    ) -> Shape:
        """The shape with the columns' names. `samples` leaves the header out."""
        with reading(self.path, "a table"):
            first, *rest = list(csv.reader(head, delimiter=shape.delimiter))[shape.title_rows :]
        width = Counter(map(len, rest or [first])).most_common(1)[0][0]
        body = [row for row in rest if len(row) == width and row != first]
        names = _padded_header(first, body, width)
        has_header = options.header
        if has_header is None:
            has_header = names != first or _is_header(first, body, shape.has_header)
        if has_header:
            self._header, self._unit_rows = first, _unit_rows(body)
        elif named := _header_in(comments, shape.delimiter, width, options):
            names, comments = named, comments[:-1]
        else:
            names = [""] * len(first)
        self._passed["comment(s)"] = list(comments)
        inner = body[:-MAX_FOOTER_ROWS] or body[: len(body) // 2]
        self._has_lone_cells = width <= 2 or any(map(_is_lone_cell, inner))
        cells = [cell for row in body[self._unit_rows :] for cell in row[:SURVEYED_COLUMNS]]
        self.decimal = decimal_mark_of(cells)
        return replace(shape, has_header=False, names=names)

    def samples(self, lines: Iterable[str], shape: Shape) -> Iterator[str]:
        width, header_line = len(shape.names), None
        titles, units = shape.title_rows, self._unit_rows
        tail: deque[str] = deque()
        for record in _records(lines):
            if record[0] in '#/%"' and self._is_comment(record, shape):
                self._pass("comment(s)", record)
            elif titles:
                titles -= 1
            elif self._header and header_line is None:
                header_line = record.strip()
            elif units:
                units -= 1
                self._pass("row(s) of units", record)
            elif header_line and record.strip().lstrip("\ufeff") == header_line and width > 1:
                self._pass("repeated header(s)", record)
            else:
                tail.append(record)
                if len(tail) > MAX_FOOTER_ROWS:
                    yield tail.popleft()
        while len(tail) > 1 and self._is_footer(_cells(tail[-1], shape), width):
            self._pass("footer row(s)", tail.pop())
        yield from tail

    def notes(self, shape: Shape, options: ReadOptions) -> Iterator[str]:
        name = self.path.name
        if shape.title_rows:
            yield f"{name}: passed over a title of {shape.title_rows} row(s)."
        if not any(shape.names) and options.header is None:
            yield f"{name}: the first row is data; if it is a header, set data.header."
        elif options.header is None and any(map(is_written_number, shape.names[1:])):
            names = listing(shape.names, 4)
            yield f"{name}: the first row ({names}) is the header; if not, set data.header=false."
        for kind, rows in self._passed.items():
            if rows:
                yield f"{name}: passed over {len(rows):,} {kind}, such as '{rows[0].strip()[:60]}'."

    def _pass(self, kind: str, record: str) -> None:
        self._passed.setdefault(kind, []).append(record[:80])

    def _is_comment(self, record: str, shape: Shape) -> bool:
        """A sample's text may begin with # too, but then it has the other cells."""
        if not re.match(r'"?(#|//|%\s)', record) or len(shape.names) == 1:
            return False
        cells = _cells(record, shape)
        if cells == self._header:
            return False
        return len(cells) != len(shape.names) or (
            bool(_COMMENT.match(record)) and len(cells) > 2 and _is_lone_cell(cells)
        )

    def _is_footer(self, cells: Cells, width: int) -> bool:
        if len(cells) == width:
            return not self._has_lone_cells and _is_lone_cell(cells) and " " in cells[0].strip()
        is_a_remark = len(cells) == 1 and bool(re.search(r"\s[^\W\d]{3}", cells[0]))
        return width > 1 and (is_a_remark or not any(map(is_written_number, cells)))


def _records(lines: Iterable[str]) -> Iterator[str]:
    """Join the lines of a row whose quoted text has line breaks."""
    held: list[str] = []
    size = 0
    for line in lines:
        is_odd = line.count('"') % 2 == 1
        opens = is_odd and not held and bool(re.search(r'(^|[,;\t|]) *"', line))
        if opens or (held and not is_odd and size < LONGEST_LINE):
            held.append(line)
            size += len(line)
        else:
            yield "".join([*held, line]) if held else line
            held, size = [], 0
    if held:
        yield "".join(held)


def _cells(record: str, shape: Shape) -> Cells:
    return next(
        csv.reader([record[: csv.field_size_limit()].strip("\n")], delimiter=shape.delimiter)
    )


def _is_lone_cell(cells: Cells) -> bool:
    return not any(map(str.strip, cells[1:]))


def _padded_header(first: Cells, body: list[Cells], width: int) -> Cells:
    """R names no column for its row names, and some programs end each row with a delimiter."""
    if len(first) != width - 1 or not body or all(map(is_written_number, first)):
        return first
    return ["", *first] if any(row[-1].strip() for row in body) else [*first, ""]


def _is_header(first: Cells, body: list[Cells], sniffed: bool) -> bool:
    if not body or len(first) != len(body[0]):
        return sniffed
    columns = [list(column) for column in zip(*body, strict=True)][:SURVEYED_COLUMNS]
    pairs = list(zip(first, columns, strict=False))
    numbers = [(cell, column) for cell, column in pairs if _are_numbers(column)]
    if any(cell.strip() and _is_word(cell) for cell, _ in numbers):
        return True
    if numbers:
        # The sniffer takes numbers with a unit or a separator for text, and so for names.
        are_plain = all(re.fullmatch(r"\d*", cell.strip()) for cell, _ in numbers)
        return (sniffed and are_plain and _counts_up(numbers)) or _is_an_axis(numbers)
    recurs = any(cell.strip() and cell in column for cell, column in pairs)
    is_prose = all(len(cell.split()) >= MIN_PROSE_WORDS for cell in first) and len(first) == 1
    return not recurs and not is_prose


def _counts_up(numbers: list[tuple[str, Cells]]) -> bool:
    names = [int(cell) for cell, _ in numbers if cell.strip()]
    return names == sorted(set(names)) and (len(names) > 1 or len(names) < len(numbers))


def _is_an_axis(numbers: list[tuple[str, Cells]]) -> bool:
    """Wavelengths, times or doses: they run one way, and lie far from the values below them."""
    try:
        names = np.array([_float(cell) for cell, _ in numbers])
        values = [
            np.array([_float(c) for c in column if not is_missing_word(c)]) for _, column in numbers
        ]
    except ValueError:
        return False
    steps = np.diff(names)
    if len(names) < 3 or len(values[0]) < 3 or not ((steps > 0).all() or (steps < 0).all()):
        return False
    is_far = [
        not column.min() - np.ptp(column) <= name <= column.max() + np.ptp(column)
        for name, column in zip(names, values, strict=True)
    ]
    return bool(np.mean(is_far) > 0.5)


def _float(cell: str) -> float:
    return float(re.sub(r"\s*[^\W\d]+$", "", cell.strip()).replace(",", "."))


def _is_word(cell: str) -> bool:
    return not is_missing_word(cell) and not is_written_number(cell)


def _are_numbers(column: Cells) -> bool:
    filled = [cell for cell in column[:64] if not is_missing_word(cell)]
    return sum(map(is_written_number, filled)) > len(filled) / 2


def _unit_rows(body: list[Cells]) -> int:
    """Rows below the header with words above the numbers, and no number."""
    if len(body) <= MAX_UNIT_ROWS + 1:
        return 0
    columns = list(zip(*body[MAX_UNIT_ROWS:], strict=True))[:SURVEYED_COLUMNS]
    are_numbers = [_are_numbers(list(column)) for column in columns]
    for count, row in enumerate(body[:MAX_UNIT_ROWS]):
        above = [cell for cell, is_number in zip(row, are_numbers, strict=False) if is_number]
        others = [cell for cell, is_number in zip(row, are_numbers, strict=False) if not is_number]
        words = sum(_is_word(cell) or cell.strip() in ("%", "$", "€") for cell in above)
        is_sure = words > 1 or (words == 1 and not any(map(str.strip, others)) and len(row) > 1)
        if any(map(is_written_number, above)) or not is_sure:
            return count
    return MAX_UNIT_ROWS


def _header_in(
    comments: list[str], delimiter: str, width: int, options: ReadOptions
) -> Cells | None:
    """NumPy writes the header as a comment."""
    if not comments or options.header is False:
        return None
    names = next(
        csv.reader([re.sub(r"^[#%/]+ *(?!of\b| )", "", comments[-1])], delimiter=delimiter)
    )
    return names if len(names) == width > 1 else None
