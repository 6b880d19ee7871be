"""Sorts a table's columns into id, labels, images and features."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.data.options import ReadOptions
from training.data.readers.files import IMAGE_SUFFIXES, exists
from training.data.readers.names import is_label_column, is_named_like_id, is_total
from training.data.source import ImageItem, Request, Source, TableView, View
from training.data.tables.cells import as_text, is_number_list, is_text
from training.data.tables.numbers import read_numbers
from training.data.tables.rules import TABLE_RULES
from training.data.tables.table import Table, clean_name
from training.errors import InputError

HEAD_ROWS = 64
MAX_COLUMNS_BESIDE_PATHS = 16


def table_source(table: Table, request: Request) -> Source:
    options, head = request.options, table.head(HEAD_ROWS)
    image_column = _image_column(table, head, options)
    label_column = clean_name(options.labels) if options.labels else None
    label_column = label_column if label_column in table.columns else None
    candidates, text = _ids_and_text(table, head, request, besides=(label_column, image_column))
    wanted = dict.fromkeys([*candidates, *filter(None, [label_column])])
    known = table.read(list(wanted) or table.columns[:1]) if wanted or not image_column else None
    paths = _image_paths(table, image_column) if image_column else None
    counted = paths if known is None else known
    assert counted is not None

    source = Source(table.name, len(counted), columns=table.columns, notes=list(table.notes))
    if known is not None:
        if id_column := _chosen_id(table, known, candidates, request):
            source.ids, source.id_columns = as_text(known[id_column]), [id_column]
        else:
            source.repeating_ids = {n: as_text(known[n]) for n in candidates if is_named_like_id(n)}
        if label_column:
            source.labels = labels_in(table, known[label_column], label_column)
            source.labels_from = f"the column '{label_column}'"
    if image_column and paths is not None:
        source.images = lambda: _images(table, image_column)
        source.notes.append(f"{table.name}: the images are in the column '{image_column}'.")
        if source.ids is None and paths.null_count == 0:
            source.ids = paths
        return source
    if source.ids is not None and is_total(last := source.ids[-1].as_py() or ""):
        source.notes.append(
            f"{table.name}: the row '{last}' is a sample too. If it is not, remove it."
        )
    features = _features(table, source, options, label_column)
    source.views = _views(table, source, features, text, request)
    return source


def labels_in(table: Table, column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        raise InputError(f"{table.name}: '{name}' holds {column.type}, not one label per row.")
    if (names := table.class_names(name)) and pa.types.is_integer(column.type):
        named = pc.and_(pc.greater_equal(column, 0), pc.less(column, len(names)))
        return pc.take(pa.array(names), pc.if_else(named, column, None))
    return as_text(column)


def _ids_and_text(
    table: Table, head: pa.Table, request: Request, besides: tuple[str | None, ...]
) -> tuple[list[str], list[str]]:
    """List the columns that could be the id, the likeliest first, and those of free text."""
    options, given = request.options, _given_id(table, request)
    asked_for = [*options.categories, *options.numbers, *(options.text or ())]
    taken = {*besides, given, *map(clean_name, [*options.ignore, *asked_for])}
    free = [
        name
        for name, kind in zip(table.columns, table.schema.types, strict=True)
        if name not in taken and not pa.types.is_nested(kind) and not pa.types.is_binary(kind)
    ]
    found = [name for name in free if name == table.index]
    found += sorted(filter(is_named_like_id, free), key=lambda name: name.lower() != "id")
    rules = TABLE_RULES[options.rules]
    ids, text = rules.ids_and_text(table, head, free, options, request.for_prediction)
    if options.text is not None:
        text = [name for name in map(clean_name, options.text) if name in table.columns]
    return [given] if given else list(dict.fromkeys([*found, *ids])), text


def _given_id(table: Table, request: Request) -> str | None:
    names = map(clean_name, filter(None, [request.options.id, *request.id_columns]))
    return next((name for name in names if name in table.columns), None)


def _chosen_id(
    table: Table, known: pa.Table, candidates: list[str], request: Request
) -> str | None:
    distinct = [n for n in candidates if pc.count_distinct(as_text(known[n])).as_py() == len(known)]
    given = (_given_id(table, request), table.index)
    named = [name for name in candidates if name.lower() == "id" or name in given]
    return next(iter(named or distinct), None)


def _features(
    table: Table, source: Source, options: ReadOptions, label_column: str | None
) -> list[str]:
    ignored = set(map(clean_name, options.ignore))
    asked_for = set(map(clean_name, [*options.categories, *options.numbers, *(options.text or ())]))
    asked_for |= {clean_name(name) for group in options.views.values() for name in group}
    is_beside_names = "column1" not in table.columns and (table.columns[1:] or options.rules == 1)
    features = []
    for position, name in enumerate(table.columns):
        is_row_number = name.startswith(("__index_level_", "Unnamed: 0")) or (
            position == 0 and name == "column0" and is_beside_names
        )
        if name in (source.id_column, label_column):
            continue
        if name in ignored:
            source.leave_out(name, "listed under data.ignore")
        elif name not in asked_for and (is_named_like_id(name) or is_row_number):
            source.leave_out(name, "named like an id")
        elif name not in asked_for and is_label_column(name):
            source.leave_out(name, "named like labels; to score against it, give it as --labels")
        else:
            features.append(name)
    return features


def _views(
    table: Table, source: Source, features: list[str], text: list[str], request: Request
) -> list[View]:
    def view_of(name: str, columns: list[str]) -> TableView:
        own_text = [column for column in columns if column in text]
        others = [column for column in columns if column not in own_text]
        return TableView(name, source.count, table, others, own_text, request.options.rules)

    if not request.options.views:
        return [view_of(table.name, features)]
    views: list[View] = []
    grouped: set[str] = set()
    for view, patterns in request.options.views.items():
        columns: list[str] = []
        for pattern in map(clean_name, patterns):
            matched = [name for name in features if name == pattern or fnmatchcase(name, pattern)]
            if not matched and not request.for_prediction:
                raise table.no_such_column(pattern, f"data.views.{view}")
            columns += matched
        views.append(view_of(view, list(dict.fromkeys(columns))))
        grouped.update(columns)
    for name in features:
        if name not in grouped:
            source.leave_out(name, "in none of data.views")
    return views


def _image_column(table: Table, head: pa.Table, options: ReadOptions) -> str | None:
    if options.kind == "vectors":
        return None
    kinds = dict(zip(table.columns, table.schema.types, strict=True))
    usable = [name for name in kinds if name not in options.ignore]
    for name in usable:
        is_struct = pa.types.is_struct(kinds[name]) and "bytes" in kinds[name].names
        if is_struct or kinds[name] in (pa.binary(), pa.large_binary()):
            return name
    has_features = len(kinds) > MAX_COLUMNS_BESIDE_PATHS or any(map(is_number_list, kinds.values()))
    if options.kind == "auto" and has_features:
        return None  # File names beside embeddings are ids.
    for name in filter(lambda name: is_text(kinds[name]), usable):
        paths = as_text(head[name]).drop_null().to_pylist()
        if sum(path.lower().endswith(IMAGE_SUFFIXES) for path in paths) <= len(paths) / 2:
            continue
        if any(exists(_located(table, path)) for path in paths):
            return name
        if options.kind == "auto" and _has_measurements(table, head, options):
            continue
        raise InputError(
            f"{table.name}: the column '{name}' lists images, but '{paths[0]}' and the next ones "
            f"are not under {table.folder.resolve()} or the working folder. If they are in a "
            "bucket, give their folder as the data and this table as --labels. To cluster the "
            "other columns instead, --set data.kind=vectors."
        )
    if options.kind == "images":
        raise InputError(f"data.kind: {table.name} has no column of images or of image paths.")
    return None


def _has_measurements(table: Table, head: pa.Table, options: ReadOptions) -> bool:
    """If so, links to pictures that are not here are only one more column."""
    names = [n for n in table.columns if not is_named_like_id(n) and not is_label_column(n)]
    columns = (head[name] for name in names if name != options.labels)
    flat = (cells for cells in columns if not pa.types.is_nested(cells.type))
    numbers = (read_numbers(cells, (), table.decimal) for cells in flat)
    return sum(each.are_most and np.isfinite(each.values).any() for each in numbers) >= 2


def _located(table: Table, path: str) -> Path:
    for spelling in (path, path.replace("\\", "/")):
        for folder in (table.folder, Path()):
            if exists(folder / spelling):
                return folder / spelling
    return table.folder / path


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
            yield _located(table, content.strip()) if isinstance(content, str) else content or b""
