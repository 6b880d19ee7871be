"""CSV, TSV and other lines of text. Every cell stays text, so that an id such as 007 survives."""

import contextlib
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from training.core.errors import InputError
from training.core.files import COMPRESSIONS, suffix_of
from training.data.options import ReadOptions
from training.data.readers.text_files import check_unpacked_size, opened_text
from training.data.tables.cells import UNSPACED_SCRIPT, mean_words, share_matching
from training.data.tables.grid import COMMENT, Cells, Grid, in_parts
from training.data.tables.numbers import is_written_number

LONGEST_LINE = 2**23
HEAD_LINES = 200
HEAD_CHARACTERS = 2**17
MIN_HEAD_LINES = 10
LINES = "\n"
"""The delimiter of a file with one text on each line."""

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


def read_delimited(path: Path, options: ReadOptions) -> Grid:
    if path.suffix.lower() in COMPRESSIONS:
        check_unpacked_size(path, memory_per_byte=2)
    skipped = options.skip_rows or 0
    with opened_text(path, options.encoding) as file:
        lines = islice(_lines(path, file), skipped, None)
        head = _head(lines)
        telling = [line for line in head if line.strip() and not COMMENT.match(line)] or head
        delimiter = options.delimiter or _delimiter(telling, suffix_of(path) in (".csv", ".tsv"))
        try:
            parts = _parts(chain(head, lines), delimiter, skipped)
            decimal = None if delimiter == ";" else "point"
            return Grid.of(path, parts, decimal=decimal, is_of_lines=delimiter == LINES)
        except csv.Error as error:
            raise InputError(
                f"{path}: {error}. Mend it. If the file is sound, set data.delimiter, or "
                "data.skip_rows for text above the header."
            ) from None


def _lines(path: Path, file: IO[str]) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE + 1), "")):
        if number == 0 and "\0" in line:
            raise UnicodeError
        if len(line) > LONGEST_LINE and line[-1] != "\n":
            raise InputError(f"{path} has a line longer than {LONGEST_LINE:,} characters.")
        yield line


def _head(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in islice(lines, HEAD_LINES):
        head.append(line)
        size += len(line)
        if size >= HEAD_CHARACTERS and len(head) >= MIN_HEAD_LINES:
            break
    return head


def _parts(lines: Iterator[str], delimiter: str, done: int) -> Iterator[list[Cells] | pa.Array]:
    """Up to the first quote a line is a row, and Arrow splits those without Python's strings."""
    for part in in_parts(lines):
        if delimiter in (" ", LINES) or '"' in "".join(part):
            yield from in_parts(_rows(chain(part, lines), delimiter, done))
        else:
            yield pc.split_pattern(pc.utf8_rtrim(pa.array(part), "\n"), delimiter)
            done += len(part)


def _rows(lines: Iterable[str], delimiter: str, first_line: int = 0) -> Iterator[Cells]:
    if delimiter == LINES:
        yield from ([line.strip()] for line in lines)
        return
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader, done = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 0
    try:
        for row in reader:
            if reader.line_num > done + 1 and _has_swallowed_rows(row, delimiter):
                raise csv.Error
            yield row
            done = reader.line_num
    except csv.Error:
        where = f"the row that starts in line {first_line + done + 1:,}"
        raise csv.Error(f"{where} has a quote that is not closed where its cell ends") from None


def _has_swallowed_rows(row: Cells, delimiter: str) -> bool:
    """Tabs and bars are often written unquoted, so two stray quotes make one cell of many rows."""
    lines = delimiter.join(row).split("\n")
    are_rows = all(line.count(delimiter) == len(row) - 1 and line[:1].strip() for line in lines)
    return delimiter in "\t|" and len(row) > 1 and are_rows


def _delimiter(head: list[str], is_named_csv: bool) -> str:
    """The one that gives the most rows the same width. Commas also stand in numbers and prose."""
    rows = {mark: _first_rows(head, mark) for mark in "\t;|, "}
    evenness = {mark: _evenness(rows[mark]) for mark in rows}
    best = max("\t;|,", key=evenness.__getitem__)
    if evenness[best] == evenness[","] and re.search(r"\D,\S|,[^\d\s]", "".join(head[-1:])):
        best = best if '"' in head[-1] or best == "\t" else ","
    words = [word for row in rows[" "][len(head) // 2 :][:20] for word in row[:50]]
    share_of_numbers = sum(map(is_written_number, words)) / (len(words) or 1)
    is_one_number = all(re.fullmatch(r"\d{1,3}( \d{3})+\s*", line) for line in head[1:] or head)
    is_divided = evenness[best] >= 0.75 and (best != "," or not share_of_numbers > 0.9)
    is_spaced = share_of_numbers > 0.5 or (evenness[" "] > 0.9 and '" "' in "".join(head[:2]))
    is_spaced |= not is_named_csv and evenness[" "] > 0.9 and share_of_numbers >= 0.25
    if is_spaced and evenness[" "] and not is_one_number and not is_divided:
        return " "
    text = pa.array(head, pa.string())
    is_prose = mean_words(text) >= 3 or share_matching(text, UNSPACED_SCRIPT) > 0.5
    # A comma in a sentence has a space after it.
    is_table = is_divided and share_matching(text, r"[,;][^ \n]|[|\t]") > 0.9
    if is_prose and not is_table and not is_named_csv:
        return LINES
    return best if evenness[best] >= 0.25 else ","


def _first_rows(head: list[str], delimiter: str) -> list[Cells]:
    rows: list[Cells] = []
    with contextlib.suppress(csv.Error):  # The head may end inside a quoted cell.
        rows.extend(_rows(head, delimiter))
    return rows


def _evenness(rows: list[Cells]) -> float:
    """The share of rows with the usual width. Divided rows of any other width count half."""
    widths = Counter(len(row) for row in rows if row[1:])
    return (max(widths.values(), default=0) + widths.total()) / (2 * len(rows) or 1)
