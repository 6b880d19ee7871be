"""CSV, TSV and Excel sheets, through DuckDB's sniffer and reader.

Every cell is read as text, so that an id such as 007 survives; `cells` finds the numbers.
"""

import csv
import io
import re
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import duckdb
import fsspec
import pyarrow as pa

from training.data.limits import check_columns
from training.data.options import ReadOptions
from training.data.readers.files import COMPRESSIONS, reading
from training.data.readers.names import is_named_like_id
from training.data.tables.cells import MISSING, is_number
from training.data.tables.table import BATCH_ROWS, Table, clean_name
from training.errors import InputError, listing, near_miss

MIN_HEAD_LINES = 10
HEAD_LINES = 200
HEAD_CHARACTERS = 2**16
LONGEST_LINE = 2**23
PARSED_ONCE_BYTES = 2**26
_EMPTY_ROW = re.compile(r'(?:[\s,;|]|"")*')
_YEAR = re.compile(r"(19|20)\d\d")
# With whole numbers as a type, a first row of 1.5 above 3 and 5 would pass for a header.
_DIALECT = {"quote": '"', "escape": '"', "comment": "", "auto_type_candidates": ["DOUBLE"]}


def delimited_table(path: Path, options: ReadOptions) -> Table:
    table = _table(path, _text_lines(path, options), options)
    return replace(table, decimal_point=options.decimal != "comma")


def sheet_table(path: Path, options: ReadOptions) -> Table:
    return _table(path, _sheet_lines(path, options), options.model_copy(update={"delimiter": ","}))


def _text_lines(path: Path, options: ReadOptions) -> Iterator[str]:
    encoding = "utf-8-sig" if options.encoding == "utf-8" else options.encoding
    compression = COMPRESSIONS.get(path.suffix.lower())
    with reading(path, "text"), path.open("rb") as file:
        content = fsspec.compression.compr[compression](file, mode="rb") if compression else file
        text = io.TextIOWrapper(content, encoding)
        try:
            yield from iter(lambda: text.readline(LONGEST_LINE), "")
        except UnicodeError:
            raise InputError(
                f"{path} is not {options.encoding} text. Name its encoding: --set "
                "data.encoding=cp1252 for Excel's plain CSV, or utf-16 for its Unicode text."
            ) from None


def _sheet_lines(path: Path, options: ReadOptions) -> Iterator[str]:
    import openpyxl

    # openpyxl warns about styles and extensions that it does not know; only values matter here.
    with reading(path, "an Excel workbook"), warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        try:
            sheet = _chosen_sheet(path, book, options.sheet)
            width = sheet.max_column or max(map(len, sheet.values))
            for row in sheet.iter_rows(max_col=width, values_only=True):
                line = io.StringIO()
                csv.writer(line, lineterminator="\n").writerow(row)
                yield line.getvalue()
        finally:
            book.close()


def _chosen_sheet(path: Path, book: Any, wanted: str | None) -> Any:
    filled = [
        sheet.title
        for sheet in book.worksheets
        if any(cell is not None for row in sheet.values for cell in row)
    ]
    if not filled:
        raise InputError(f"{path} is empty.")
    if wanted in filled or (wanted is None and len(filled) == 1):
        return book[wanted or filled[0]]
    problem = f"has no sheet '{wanted}'.{near_miss(wanted, filled)}" if wanted else "has several."
    raise InputError(
        f"Which sheet holds the data? {path} {problem} "
        f"Choose one of {listing(filled)} with --set data.sheet=NAME."
    )


@dataclass(frozen=True)
class _Shape:
    delimiter: str
    title_rows: int
    has_header: bool
    first_row: list[str]


def _table(path: Path, lines: Iterable[str], options: ReadOptions) -> Table:
    scratch = tempfile.TemporaryDirectory(prefix="consweep-")
    head = _copy_filled_rows(path, lines, Path(scratch.name, "rows.csv"), options.skip_rows or 0)
    shape = _sniff(path, head, Path(scratch.name, "head.csv"), options)
    names = _column_names(shape)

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

    notes = []
    if shape.title_rows:
        notes.append(f"{path.name}: passed over a title of {shape.title_rows} row(s).")
    if not shape.has_header and options.header is None:
        notes.append(f"{path.name}: the first row is data; if it is a header, set data.header.")
    is_comma = options.decimal == "comma" or (options.decimal == "auto" and shape.delimiter == ";")
    schema = pa.schema([(name, pa.string()) for name in names])
    table = Table(path.name, schema, batches, is_comma, path.parent, notes=notes)
    is_small = Path(scratch.name, "rows.csv").stat().st_size < PARSED_ONCE_BYTES
    return table.in_memory() if is_small else table


def _copy_filled_rows(path: Path, lines: Iterable[str], copy: Path, skip: int) -> list[str]:
    """Write the rows that hold anything as plain UTF-8, and return the first of them."""
    head: list[str] = []
    size = 0
    with copy.open("w", encoding="utf-8", newline="") as file:
        for number, line in enumerate(lines):
            if number < skip or _EMPTY_ROW.fullmatch(line):
                continue
            if len(line) >= LONGEST_LINE:
                raise InputError(f"{path} has a line longer than {LONGEST_LINE:,} characters.")
            if len(head) < MIN_HEAD_LINES or (len(head) < HEAD_LINES and size < HEAD_CHARACTERS):
                check_columns(path.name, max(map(line.count, ";\t")) or line.count(",") + 1)
                head.append(line)
                size += len(line)
            file.write(line)
    if not head:
        raise InputError(f"{path} is empty.")
    while len(head) > 1 and sum(line.count('"') for line in head) % 2:
        head.pop()  # The sample ended inside a quoted cell.
    return head


def _sniff(path: Path, head: list[str], sample: Path, options: ReadOptions) -> _Shape:
    def sniffed(lines: list[str], **known: Any) -> tuple[str, bool]:
        sample.write_text("".join(lines), encoding="utf-8", newline="")
        known = {**_DIALECT, **known, "max_line_size": LONGEST_LINE}
        arguments = "".join(f", {name} = ${name}" for name in known)
        query = f"SELECT Delimiter, HasHeader FROM sniff_csv($file{arguments})"
        try:
            with duckdb.connect(config={"threads": 1}) as connection:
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
    return _Shape(delimiter, title_rows, has_header, first_row)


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


def _column_names(shape: _Shape) -> list[str]:
    given = shape.first_row if shape.has_header else [""] * len(shape.first_row)
    return [clean_name(name) or f"column{position}" for position, name in enumerate(given)]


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
