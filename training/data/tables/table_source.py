"""Makes a Source of a table, by a schema that is inferred from it or was stored."""

from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.core.errors import InputError, listing
from training.data.names import clean_name, is_label_column, is_named_like_id
from training.data.schema import LeftOut, SchemaMismatch, TableSchema
from training.data.source import INDEX, ImageItem, Request, SkippedRow, Source, TableView, View
from training.data.tables.cells import as_mask, as_text, is_flat, is_text
from training.data.tables.inference import HEAD_ROWS, applied, inferred, located
from training.data.tables.roles import Role, roles_of
from training.data.tables.sample_rows import BLANK
from training.data.tables.table import Table


def table_source(whole: Table, request: Request) -> tuple[Source, TableSchema]:
    options, schema = request.options, request.schema
    labels, hints = (clean_name(name or "") for name in (options.labels, request.hints))
    taken = dict.fromkeys(schema.hint_columns, "the hints") | {hints: "the hints"}
    taken |= dict.fromkeys(map(clean_name, options.ignore), "listed under data.ignore")
    free = [name for name in whole.columns if name not in taken and name != labels]
    filled = np.delete(np.arange(whole.count), list(whole.skipped))
    samples = whole.take(filled if len(filled) else np.arange(whole.count))
    if schema.tables is None:
        own, roles = inferred(samples, free, options, schema)
    else:
        own, roles = applied(samples, free, options, schema, request.is_new), {}
        if not request.is_new:
            _check_fits(samples, own, free, request)

    source, table = _identified(whole, own, only_id=options.id is not None)
    for name in filter(taken.__contains__, whole.columns):
        source.leave_out(name, taken[name])
    if labels in table.types:
        source.labels, source.labels_from = labels_in(table, labels), f"the column '{labels}'"
    if hints in table.types:
        source.hints = labels_in(table, hints)
    if image := own.image:
        source.images = lambda: _images(table, image)
        source.notes.append(f"{table.name}: the images are in the column '{image}'.")
        for name in (name for name in free if name not in (image, own.id)):
            source.leave_out(name, "beside images")
        if source.ids is None and (paths := _image_paths(table, image)).null_count == 0:
            source.identify(None, paths)
        return source, own

    source.honoured |= {"categories", "decimal", "missing", "numbers", "text", "totals", "views"}
    for name in (name for name, role in roles.items() if role.kind == "key"):
        schema.left_out.append(LeftOut(table.name, name, roles[name].reason))
    schema.warnings += [
        f"{table.name}: {r.warning}" for r in roles.values() if r.kind == "key" and r.warning
    ]
    others = {own.id, *(name for name in own.keys if roles or _is_no_feature(table, name))}
    features = [name for name in free if name not in others]
    if not roles:  # For a model that was trained on an array, and takes the columns in order.
        features = [
            name for name in features if not is_label_column(name) or name in schema.feature_columns
        ]
    source.views = _views(table, features, own.text, roles, request)
    return source, own


def _is_no_feature(table: Table, name: str) -> bool:
    return is_named_like_id(name) or table.is_saved_index(name)


def _check_fits(table: Table, own: TableSchema, free: list[str], request: Request) -> None:
    """The data of a stored sweep must still have its features, and no further ones."""
    schema, known = request.schema, set(own.columns)
    lost = known.intersection(schema.feature_columns).difference(free)
    new = [] if schema.is_migrated or not known else [name for name in free if name not in known]
    roles = roles_of(table, new, request.options, schema)
    if changed := [*lost, *(name for name in new if roles[name].kind in ("feature", "text"))]:
        raise SchemaMismatch(f"{table.name} differs in the columns {listing(changed, 5)}.")


def _identified(whole: Table, own: TableSchema, *, only_id: bool) -> tuple[Source, Table]:
    """Return a source with the samples' ids and keys, and the table of those samples."""
    names = [name for name in own.keys if name == own.id or not only_id]
    keys = {INDEX if whole.is_saved_index(n) else n: as_text(whole.column(n)) for n in names[::-1]}
    id_column = own.id and (INDEX if whole.is_saved_index(own.id) else own.id)
    ids = keys[id_column] if id_column else None
    is_blank, is_sample = np.zeros(whole.count, bool), np.ones(whole.count, bool)
    is_blank[[row for row, reason in whole.skipped.items() if reason == BLANK]] = True
    is_sample[list(whole.skipped)] = False
    is_sample |= is_blank if ids is None else is_blank & as_mask(ids.is_valid())
    rows, others = np.flatnonzero(is_sample), np.flatnonzero(~is_sample)
    table = whole.take(rows)
    source = Source(whole.name, len(rows), columns=whole.columns, notes=list(whole.notes))
    source.keys = {name: cells.take(rows) for name, cells in reversed(keys.items())}
    source.positions, source.is_blank = rows, is_blank[rows]
    written = map(str, others) if ids is None else ids.take(others).to_pylist()
    source.other_rows = [
        SkippedRow(row, name, whole.skipped[row])
        for row, name in zip(others.tolist(), written, strict=True)
    ]
    if id_column:
        source.identify(id_column, source.keys[id_column])
        source.warnings += _faults_in_ids(source)
    return source, table


def _faults_in_ids(source: Source) -> Iterator[str]:
    assert source.ids is not None
    where, counts = (
        f"{source.name}: in '{source.id_column}'",
        pc.value_counts(source.ids.drop_null()),
    )
    if len(repeated := counts.field("values").filter(pc.greater(counts.field("counts"), 1))):
        example = f"such as '{repeated[0]}'"
        yield f"{where}, {len(repeated):,} id(s) repeat, {example}. `row` tells them apart."
    if source.ids.null_count:
        yield f"{where}, {source.ids.null_count:,} sample(s) have no id. `row` tells them apart."


def labels_in(table: Table, name: str) -> pa.ChunkedArray:
    if not is_flat(table.types[name]):
        raise InputError(
            f"{table.name}: '{name}' holds {table.types[name]}, not one label per row."
        )
    column = table.column(name)
    if (names := table.class_names.get(name)) and pa.types.is_integer(column.type):
        named = pc.and_(pc.greater_equal(column, 0), pc.less(column, len(names)))
        return pc.take(pa.array(names), pc.if_else(named, column, None))
    return as_text(column)


def _views(
    table: Table, names: list[str], text: list[str], roles: dict[str, Role], request: Request
) -> list[View]:
    whole = TableView(table.name, table.count, table, [], [], roles)

    def view_of(name: str, columns: list[str]) -> TableView:
        own_text = [column for column in columns if column in text]
        others = [column for column in columns if column not in own_text]
        return replace(whole, name=name, features=others, text=own_text)

    if not request.options.views:
        return [view_of(table.name, names)]
    views: list[View] = []
    grouped: set[str] = set()
    for view, patterns in request.options.views.items():
        columns: list[str] = []
        for pattern in map(clean_name, patterns):
            matched = [name for name in names if name == pattern or fnmatchcase(name, pattern)]
            if not matched and not request.for_prediction:
                raise table.no_such_column(pattern, f"data.views.{view}")
            columns += matched
        views.append(view_of(view, list(dict.fromkeys(columns))))
        grouped.update(columns)
    for name in (name for name in names if roles and name not in grouped):
        request.schema.left_out.append(LeftOut(table.name, name, "in none of data.views"))
    return views


def _image_paths(table: Table, column: str) -> pa.ChunkedArray:
    """Return each image's path, or null, without holding the images."""
    parts: list[pa.Array] = []
    for chunk in table.chunks(HEAD_ROWS, [column]):
        cells = chunk[column]
        if pa.types.is_struct(cells.type) and "path" in cells.type.names:
            cells = pc.struct_field(cells, "path")
        parts += (
            as_text(cells).chunks if is_text(cells.type) else [pa.nulls(len(cells), pa.string())]
        )
    return pa.chunked_array(parts, pa.string())


def _images(table: Table, column: str) -> Iterator[ImageItem]:
    for chunk in table.chunks(HEAD_ROWS, [column]):
        for cell in chunk[column].to_pylist():
            content = (cell["bytes"] or cell.get("path")) if isinstance(cell, dict) else cell
            yield located(table, content.strip()) if isinstance(content, str) else content or b""
