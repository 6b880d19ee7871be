"""Opens a file as a table, whatever its format."""

from dataclasses import replace
from pathlib import Path

from training.data.options import ReadOptions
from training.data.readers import files
from training.data.tables.json_tables import json_table
from training.data.tables.rules import TABLE_RULES
from training.data.tables.table import Table, feather_table, parquet_table
from training.data.tables.text_lines import text_lines
from training.data.tables.workbooks import sheet_lines


def open_table(path: Path, options: ReadOptions) -> Table:
    table = _opened(path, options)
    # The first rules knew that a workbook's numbers have no mark to choose.
    has_no_mark = options.rules == 1 and files.format_of(path) in files.WORKBOOK_SUFFIXES
    if options.decimal == "auto" or has_no_mark:
        return table
    return replace(table, decimal=options.decimal, is_decimal_given=True)


def _opened(path: Path, options: ReadOptions) -> Table:
    suffix, rules = files.format_of(path), TABLE_RULES[options.rules]
    if suffix in files.DELIMITED_SUFFIXES:
        return rules.table_of(path, text_lines(path, options.encoding), options)
    if suffix in files.WORKBOOK_SUFFIXES:
        notes: list[str] = []
        mark = "," if options.decimal == "comma" and options.rules > 1 else "."
        lines = sheet_lines(path, options.sheet, notes, mark, trusts_size=rules.trusts_sheet_size)
        table = rules.table_of(path, lines, options.model_copy(update={"delimiter": ","}))
        return replace(table, notes=[*notes, *table.notes], shows_decimal=True)
    if suffix in files.JSON_SUFFIXES:
        return json_table(path, options.encoding)
    return feather_table(path) if suffix in files.FEATHER_SUFFIXES else parquet_table([path])
