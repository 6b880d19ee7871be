"""From what a reader gave to a table whose header, decimal mark and sample rows are known."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from training.core.errors import InputError
from training.data.limits import check_values
from training.data.names import clean_name
from training.data.readers.named_matrices import NamedMatrix
from training.data.schema import Column
from training.data.source import Request
from training.data.tables.cells import as_text, is_encoded_image, is_text
from training.data.tables.columns import encoded
from training.data.tables.grid import Grid
from training.data.tables.header import table_of
from training.data.tables.numbers import decimal_mark_of, look_like_numbers
from training.data.tables.sample_rows import SURVEYED_COLUMNS, with_skipped_rows
from training.data.tables.table import Table

HEAD_ROWS = 200
HEAD_COLUMNS = 200


def opened_table(content: Grid | Table, request: Request) -> Table | NamedMatrix:
    options, schema = request.options, request.schema
    table = (
        content
        if isinstance(content, Table)
        else table_of(content, options, schema.feature_columns)
    )
    if any(map(is_encoded_image, table.types.values())):
        return table
    # A model reads in chunks. Otherwise the table is read whole, to infer its schema.
    names = table.columns[: SURVEYED_COLUMNS if request.for_prediction else HEAD_COLUMNS]
    scale = table.count * (1 if request.for_prediction else len(table.columns) / len(names))
    head = table.head(HEAD_ROWS, names)
    held = (head[n] for n in names if not (request.for_prediction and table.types[n].num_fields))
    check_values(table.name, scale * sum(max(1, cells.nbytes / len(head) / 8) for cells in held))
    texts = [
        chunk for cells in head.columns if is_text(cells.type) for chunk in as_text(cells).chunks
    ]
    if options.decimal != "auto":
        table = replace(table, decimal=options.decimal, is_decimal_given=True)
    elif not table.shows_decimal and (
        mark := decimal_mark_of(pa.chunked_array(texts, pa.string()))
    ):
        table = replace(table, decimal=mark, shows_decimal=True)
    table = with_skipped_rows(table, schema)
    return _turned(table, request) if options.samples == "columns" else table


def _turned(table: Table, request: Request) -> NamedMatrix:
    """Each column of numbers is a sample. The first other column names the features."""
    missing, ignored = request.schema.missing, set(map(clean_name, request.options.ignore))
    rows = table.take(np.delete(np.arange(table.count), list(table.skipped)))
    content = rows.read([name for name in rows.columns if name not in ignored])
    first, *others = content.column_names
    has_names = (
        first == rows.index
        or rows.is_saved_index(first)
        or not look_like_numbers(content[0], missing)
    )
    titles = [rows.index] if rows.index else [first] * has_names
    samples = [n for n in content.column_names if n not in titles and not rows.is_saved_index(n)]
    if words := next((n for n in samples if not look_like_numbers(content[n], missing)), None):
        raise InputError(
            f"data.samples: each column of {table.name} is a sample, but '{words}' holds no "
            "numbers. List it under data.ignore."
        )
    x = np.hstack([encoded(rows, Column(name=name), content[name], missing, 0) for name in samples])
    titles = titles or [name for name in others if rows.is_saved_index(name)]
    names = as_text(content[titles[0]]).fill_null("").to_pylist() if titles else [""] * rows.count
    return NamedMatrix(x.T, {"the header": pa.chunked_array([samples])}, names, is_turned=True)
