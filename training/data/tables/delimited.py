"""Parses lines of CSV or TSV, through DuckDB's sniffer and reader.

Every cell is read as text, so that an id such as 007 survives; `numbers` finds the numbers.
"""

import csv
import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from training.data.limits import check_columns
from training.data.options import ReadOptions
from training.data.readers.files import reading
from training.data.readers.names import is_named_like_id
from training.data.tables.cells import MISSING, is_number
from training.data.tables.table import BATCH_ROWS, Table, clean_name, distinct_names
from training.data.tables.text_lines import LONGEST_LINE
from training.errors import InputError

MIN_HEAD_LINES = 10
HEAD_LINES = 200
HEAD_CHARACTERS = 2**16
PARSED_ONCE_BYTES = 2**26
_EMPTY_ROW = re.compile(r'(?:[\s,;|]|"")*')
_YEAR = re.compile(r"(19|20)\d\d")
# With whole numbers as a type, a first row of 1.5 above 3 and 5 would pass for a header.
_DIALECT = {"quote": '"', "escape": '"', "comment": "", "auto_type_candidates": ["DOUBLE"]}


@dataclass(frozen=True)
class Shape:
    delimiter: str
    title_rows: int
    has_header: bool
    names: list[str]
    """Empty for a column that has none."""


def filled_lines(path: Path, lines: Iterable[str], skip: int) -> Iterator[str]:
    for number, line in enumerate(lines):
        if len(line) >= LONGEST_LINE:
            raise InputError(f"{path} has a line longer than {LONGEST_LINE:,} characters.")
        if number >= skip and not _EMPTY_ROW.fullmatch(line):
            yield line


def head_of(path: Path, lines: Iterator[str]) -> tuple[list[str], Iterator[str]]:
    """Return the first lines, and all of them again."""
    taken: list[str] = []
    size = 0
    for line in lines:
        check_columns(path.name, max(map(line.count, ";\t")) or line.count(",") + 1)
        taken.append(line)
        size += len(line)
        if len(taken) >= MIN_HEAD_LINES and (len(taken) >= HEAD_LINES or size >= HEAD_CHARACTERS):
            break
    if not taken:
        raise InputError(f"{path} is empty.")
    head = taken[:]
    while len(head) > 1 and sum(line.count('"') for line in head) % 2:
        head.pop()  # The sample ended inside a quoted cell.
    return head, chain(taken, lines)


def parsed_table(path: Path, lines: Iterable[str], shape: Shape) -> Table:
    scratch = tempfile.TemporaryDirectory(prefix="consweep-")
    with Path(scratch.name, "rows.csv").open("w", encoding="utf-8", newline="") as copy:
        copy.writelines(lines)
    given = [clean_name(name) or f"column{position}" for position, name in enumerate(shape.names)]
    names, notes = distinct_names(path.name, given)

    def batches(positions: list[int]) -> Iterator[pa.RecordBatch]:
        with duckdb.connect(config={"threads": 1}) as connection:
            try:
                relation = connection.read_csv(
                    str(Path(scratch.name, "rows.csv")),
                    auto_detect=False,
                    columns={f"c{position}": "VARCHAR" for position in range(len(names))},
                    delimiter=shape.delimiter,
                    skiprows=shape.title_rows,
                    header=shape.has_header,
                    quotechar='"',
                    escapechar='"',
                    max_line_size=LONGEST_LINE,
                    buffer_size=2 * LONGEST_LINE,
                )
                chosen = relation.project(",".join(f"c{position}" for position in positions))
                yield from chosen.to_arrow_reader(BATCH_ROWS)
            except (duckdb.Error, OSError) as error:
                raise _unreadable_row(path, error) from None

    schema = pa.schema([(name, pa.string()) for name in names])
    table = Table(path.name, schema, batches, folder=path.parent, notes=notes)
    is_small = Path(scratch.name, "rows.csv").stat().st_size < PARSED_ONCE_BYTES
    return table.in_memory() if is_small else table


def sniffed_shape(path: Path, head: list[str], options: ReadOptions) -> Shape:
    def sniffed(lines: list[str], **known: Any) -> tuple[str, bool]:
        known = {**_DIALECT, **known, "max_line_size": LONGEST_LINE}
        arguments = "".join(f", {name} = ${name}" for name in known)
        query = f"SELECT Delimiter, HasHeader FROM sniff_csv($file{arguments})"
        try:
            with (
                tempfile.TemporaryDirectory(prefix="consweep-") as folder,
                duckdb.connect(config={"threads": 1}) as connection,
            ):
                sample = Path(folder, "head.csv")
                sample.write_text("".join(lines), encoding="utf-8", newline="")
                return connection.execute(query, {"file": str(sample), **known}).fetchall()[0]
        except duckdb.Error:
            raise InputError(
                f"Cannot tell how {path} is laid out: its rows have different numbers of cells, "
                "or a quote is not closed. If the file is sound, set data.delimiter, and "
                "data.skip_rows for text above the header."
            ) from None

    delimiter = options.delimiter or _delimiter_beside_semicolons(head)
    delimiter = delimiter or sniffed(head, ignore_errors=True)[0]
    with reading(path, "a table"):
        rows = list(csv.reader(head, delimiter=delimiter))
    title_rows = _title_rows(rows) if options.skip_rows is None else 0
    first_row = rows[title_rows]
    has_header = options.header
    if has_header is None:
        commas = delimiter != "," and any("," in cell for cell in rows[-1])
        has_header = (
            _looks_like_names(first_row)
            and not any(map(_looks_like_names, rows[title_rows + 1 :][:1]))
        ) or sniffed(
            head[title_rows:],
            delim=delimiter,
            skip=0,
            ignore_errors=True,
            decimal_separator="," if commas else ".",
            nullstr=[*MISSING, *map(str.upper, MISSING), *options.missing],
        )[1]
    return Shape(
        delimiter, title_rows, has_header, first_row if has_header else [""] * len(first_row)
    )


def _delimiter_beside_semicolons(head: list[str]) -> str | None:
    """Keep the sniffer from splitting at decimal commas.

    Semicolons in every row are the delimiter, unless the header has another and lacks them.
    """

    def last_lines_with(mark: str) -> list[str]:
        return list(takewhile(lambda line: mark in line, reversed(head)))

    with_semicolons = len(last_lines_with(";"))
    if with_semicolons < len(head) / 2 or '"' in head[-1]:
        return None
    for mark, least in (("\t", with_semicolons), (",", with_semicolons + 1)):
        lines = last_lines_with(mark)
        if (
            len(lines) >= least
            and len({line.count(mark) for line in lines if '"' not in line}) == 1
        ):
            return mark
    return ";"


def _title_rows(rows: list[list[str]]) -> int:
    """Count the nearly empty rows at the top. Spreadsheets pad them to the table's width."""
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    usual = sorted(filled)[len(filled) * 3 // 4]
    for count, row in enumerate(rows):
        is_index_header = len(row) == usual == 2 and not row[0]
        if filled[count] > usual / 2 or is_index_header or is_number(row[0]):
            return count
    return 0


def _looks_like_names(row: list[str]) -> bool:
    """Recognise headers made of numbers, which a sniffer takes for data."""
    numbered = row[1:] if not row[0] else row
    counts_up = any(numbered == [str(start + i) for i in range(len(numbered))] for start in (0, 1))
    is_named = bool(row[0]) and is_named_like_id(row[0].strip(), loosely=True)
    years = row[1:]
    are_years = all(map(_YEAR.fullmatch, years)) and years == sorted(set(years)) and len(years) > 1
    return (counts_up and len(numbered) > 1) or is_named or (are_years and not is_number(row[0]))


def _unreadable_row(path: Path, error: Exception) -> InputError:
    text = str(error)
    row = re.search(r"Original Line: (.{0,80})", text)
    counts = re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", text)
    where = f"the row that starts '{row[1]}'" if row else "a row"
    problem = "has a quote that is not closed"
    if counts:
        problem = f"has {'fewer' if int(counts[2]) < int(counts[1]) else 'more'} cells than the"
        problem += f" {counts[1]} of the first"
    return InputError(
        f"{path}: {where} {problem}. Mend or remove it. If the file is sound, set "
        "data.delimiter, or data.skip_rows for text above the header."
    )
