"""Infers a table's schema: its id, its keys, its images and its free text."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.core.errors import InputError
from training.core.files import IMAGE_SUFFIXES, exists
from training.data.names import clean_name, is_label_column, is_named_like_id, is_named_like_key
from training.data.options import ReadOptions
from training.data.schema import Schema, TableSchema
from training.data.tables import cells
from training.data.tables.cells import as_text
from training.data.tables.forms import are_nearly_distinct
from training.data.tables.numbers import look_like_numbers, read_numbers
from training.data.tables.roles import Role, roles_of
from training.data.tables.table import Table

HEAD_ROWS = 64
MAX_COLUMNS_BESIDE_PATHS = 16


def inferred(
    table: Table, free: list[str], options: ReadOptions, schema: Schema
) -> tuple[TableSchema, dict[str, Role]]:
    """`free` are the columns that the user has given no other use. Also return their roles."""
    image = image_column(table, free, options, schema)
    given = _given_id(table, options)
    asked = None if options.text is None else list(map(clean_name, options.text))
    judged = [name for name in free if name not in (image, given, *(asked or ()))]
    if image:  # Its other columns are no features, so no mistake in them matters.
        roles = {name: Role("key") for name in keys_by_name(table, judged, schema)}
        words = [name for name in judged if cells.is_text(table.types[name]) and name not in roles]
        roles |= {
            n: Role("key") for n in words if not look_like_numbers(table.column(n), schema.missing)
        }
    else:
        roles = roles_of(table, judged, options, schema)
    keys = _ranked(table, [name for name, role in roles.items() if role.kind == "key"], given)
    text = [name for name, role in roles.items() if role.kind == "text"]
    text = text if asked is None else [name for name in asked if name in table.types]
    found = TableSchema(columns=table.columns, keys=keys, text=text, image=image)
    found.id = given or _first_distinct(table, keys)
    return found, {name: role for name, role in roles.items() if name not in (found.id, *text)}


def applied(
    table: Table, free: list[str], options: ReadOptions, schema: Schema, is_new: bool
) -> TableSchema:
    """The stored schema, for a table that may have other ids: new data brings its own."""
    stored = schema.table_like(table.columns) or TableSchema(columns=[])
    given, features = _given_id(table, options), set(schema.feature_columns)
    named = keys_by_name(table, [name for name in free if name not in features], schema)
    keys = _ranked(table, [*(n for n in stored.keys if n in free), *named], given)
    own = stored.id if stored.id in free else None
    if own is None and (is_new or stored.id):
        own = given or _first_distinct(table, keys)
    image = stored.image if stored.image in free else None
    if schema.holds_images and not image:
        image = image_column(table, free, options, schema)
    chosen = clean_name(options.id) if options.id and given == clean_name(options.id) else own
    return stored.model_copy(update={"id": chosen, "keys": keys, "image": image})


def keys_by_name(table: Table, names: list[str], schema: Schema) -> list[str]:
    """For a table whose values cannot show it: it may have a single row."""
    named = [n for n in names if is_named_like_key(n) or table.is_saved_index(n)]
    named = [n for n in named if cells.is_text(table.types[n]) or cells.is_numeric(table.types[n])]
    head = table.head(HEAD_ROWS, named).columns if named else []
    numbers = (read_numbers(column, schema.missing, table.decimal) for column in head)
    return [
        name
        for name, each in zip(named, numbers, strict=True)
        if not each.are_most or not (np.nan_to_num(each.values) % 1).any()
    ]


def _given_id(table: Table, options: ReadOptions) -> str | None:
    names = (clean_name(options.id) if options.id else None, table.index)
    return next(
        (name for name in names if name in table.types and name not in options.ignore), None
    )


def _ranked(table: Table, keys: list[str], given: str | None) -> list[str]:
    """Text says more than numbers, and any real key more than the index that pandas saves."""

    def rank(name: str) -> tuple[bool, ...]:
        is_number = look_like_numbers(table.head(HEAD_ROWS, [name])[0], Schema().missing)
        is_index = table.is_saved_index(name) and is_number
        return name != given, name.lower() != "id", not is_named_like_id(name), is_index, is_number

    return sorted(dict.fromkeys([*filter(None, [given]), *keys]), key=rank)


def _first_distinct(table: Table, keys: list[str]) -> str | None:
    for name in keys:
        different = pc.count_distinct(as_text(table.column(name))).as_py()
        if name.lower() == "id" or are_nearly_distinct(different, table.count):
            return name
    return None


def image_column(
    table: Table, names: list[str], options: ReadOptions, schema: Schema
) -> str | None:
    if options.kind == "vectors":
        return None
    if encoded := next((n for n in names if cells.is_encoded_image(table.types[n])), None):
        return encoded
    kinds = table.types.values()
    has_features = len(kinds) > MAX_COLUMNS_BESIDE_PATHS or any(map(cells.is_number_list, kinds))
    if options.kind == "auto" and has_features:
        return None  # File names beside embeddings are ids.
    head = table.head(HEAD_ROWS)
    for name in (name for name in names if cells.is_text(table.types[name])):
        paths = as_text(head[name]).drop_null().to_pylist()
        if sum(path.lower().endswith(IMAGE_SUFFIXES) for path in paths) <= len(paths) / 2:
            continue
        if any(exists(located(table, path)) for path in paths):
            return name
        if options.kind == "auto" and _measurements_in(head, names, schema) >= 2:
            continue  # Links to pictures that are not here are only one more column.
        raise InputError(
            f"{table.name}: the column '{name}' lists images, but '{paths[0]}' and the next ones "
            f"are not under {table.folder.resolve()} or the working folder. If they are in a "
            "bucket, give their folder as the data and this table as --labels. To cluster the "
            "other columns instead, --set data.kind=vectors."
        )
    if options.kind == "images":
        raise InputError(f"data.kind: {table.name} has no column of images or of image paths.")
    return None


def _measurements_in(head: pa.Table, names: list[str], schema: Schema) -> int:
    plain = (head[n] for n in names if not is_named_like_id(n) and not is_label_column(n))
    return sum(cells.is_flat(c.type) and look_like_numbers(c, schema.missing) for c in plain)


def located(table: Table, path: str) -> Path:
    for spelling in (path, path.replace("\\", "/")):
        for folder in (table.folder, Path()):
            if exists(folder / spelling):
                return folder / spelling
    return table.folder / path
