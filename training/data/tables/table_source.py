"""Sorts a table's columns into id, labels, images and features."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from training.data.options import ReadOptions
from training.data.readers.files import DELIMITED_SUFFIXES, IMAGE_SUFFIXES, exists, suffix_of
from training.data.readers.names import is_label_column, is_named_like_id, is_total
from training.data.source import ImageItem, Request, Source, TableView, View
from training.data.tables.cells import TextCells, as_text, is_number_list, is_text
from training.data.tables.delimited import delimited_table, sheet_table
from training.data.tables.table import Table, clean_name, parquet_table
from training.errors import InputError

HEAD_ROWS = 64
MAX_COLUMNS_BESIDE_PATHS = 16


def open_table(path: Path, options: ReadOptions) -> Table:
    if suffix_of(path) in DELIMITED_SUFFIXES:
        return delimited_table(path, options)
    if suffix_of(path) in (".xlsx", ".xlsm"):
        return sheet_table(path, options)
    return parquet_table([path])


def table_source(table: Table, request: Request) -> Source:
    options, head = request.options, table.head(HEAD_ROWS)
    image_column = _image_column(table, head, options)
    label_column = clean_name(options.labels) if options.labels else None
    label_column = label_column if label_column in table.columns else None
    candidates = _id_candidates(table, head, request, besides=(label_column, image_column))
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
    source.views = _views(table, source, features, request)
    return source


def labels_in(table: Table, column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        raise InputError(f"{table.name}: '{name}' holds {column.type}, not one label per row.")
    if (names := table.class_names(name)) and pa.types.is_integer(column.type):
        named = pc.and_(pc.greater_equal(column, 0), pc.less(column, len(names)))
        return pc.take(pa.array(names), pc.if_else(named, column, None))
    return as_text(column)


def _id_candidates(
    table: Table, head: pa.Table, request: Request, besides: tuple[str | None, ...]
) -> list[str]:
    """List the columns that could be the id, the likeliest first."""
    options = request.options
    if given := _given_id(table, request):
        return [given]
    taken = {*besides, *map(clean_name, [*options.ignore, *options.categories])}
    free = [
        name
        for name, kind in zip(table.columns, table.schema.types, strict=True)
        if name not in taken and not pa.types.is_nested(kind) and not pa.types.is_binary(kind)
    ]
    found = [name for name in free if name == table.index]
    found += sorted(filter(is_named_like_id, free), key=lambda name: name.lower() != "id")
    unnamed = [n for n in free if is_named_like_id(n, loosely=True) and _can_name(table, head[n])]
    if not request.for_prediction:  # In a file of one row, any category is all different.
        unnamed += [name for name in free if _is_words(table, head[name])]
    # Text says more than the row numbers that pandas and R write.
    found += sorted(unnamed, key=lambda name: not _is_words(table, head[name]))
    return list(dict.fromkeys(found))


def _given_id(table: Table, request: Request) -> str | None:
    names = map(clean_name, filter(None, [request.options.id, *request.id_columns]))
    return next((name for name in names if name in table.columns), None)


def _is_words(table: Table, column: pa.ChunkedArray) -> bool:
    if not is_text(column.type):
        return False
    cells = TextCells(column, (), decimal_comma=table.decimal_comma)
    return not cells.are_meant_as_numbers and not cells.are_dates


def _can_name(table: Table, column: pa.ChunkedArray) -> bool:
    is_whole = pc.all(pc.utf8_is_digit(as_text(column))).as_py()
    return bool(is_whole) or _is_words(table, column)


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
    asked_for = set(map(clean_name, options.categories))
    asked_for |= {clean_name(name) for group in options.views.values() for name in group}
    features = []
    for position, name in enumerate(table.columns):
        is_row_number = name.startswith(("__index_level_", "Unnamed: 0")) or (
            position == 0 and name == "column0" and "column1" not in table.columns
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


def _views(table: Table, source: Source, features: list[str], request: Request) -> list[View]:
    if not request.options.views:
        return [TableView(table.name, source.count, table, features)]
    views: list[View] = []
    grouped: set[str] = set()
    for view, patterns in request.options.views.items():
        columns: list[str] = []
        for pattern in map(clean_name, patterns):
            matched = [name for name in features if name == pattern or fnmatchcase(name, pattern)]
            if not matched and not request.for_prediction:
                raise table.no_such_column(pattern, f"data.views.{view}")
            columns += matched
        views.append(TableView(view, source.count, table, list(dict.fromkeys(columns))))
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
        raise InputError(
            f"{table.name}: the column '{name}' lists images, but '{paths[0]}' and the next ones "
            f"are not under {table.folder.resolve()} or the working folder. If they are in a "
            "bucket, give their folder as the data and this table as --labels. To cluster the "
            "other columns instead, --set data.kind=vectors."
        )
    if options.kind == "images":
        raise InputError(f"data.kind: {table.name} has no column of images or of image paths.")
    return None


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
