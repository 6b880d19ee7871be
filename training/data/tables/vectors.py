"""From views, as tables or arrays, to one matrix of numbers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from training.core.errors import InputError, listing, near_miss
from training.data.limits import check_features
from training.data.options import ReadOptions
from training.data.schema import Column, LeftOut, Schema, SchemaMismatch, ViewLayout
from training.data.source import ArrayView, Chunk, Source, TableView, View
from training.data.subsets import with_features
from training.data.tables.columns import encoded
from training.data.tables.places import AXES, on_the_sphere, with_places
from training.data.tables.roles import Role, roles_of
from training.data.tables.table import Table

CHUNK_VALUES = 2**21
MAX_CHUNK_ROWS = 8192
MANY_UNSEEN = 0.1
FAR_OFFSET = 4096
"""In standard deviations from 0. So far out, float32 has lost half of its digits."""


class Place(NamedTuple):
    """The positions of a latitude's and a longitude's features."""

    degrees: list[int]
    axes: list[int]


class VectorLayout(BaseModel):
    """Which numbers make up a sample, and in what order. It travels with the model."""

    kind: Literal["vectors"] = "vectors"
    views: list[ViewLayout]

    @classmethod
    def fit(cls, source: Source, options: ReadOptions) -> "VectorLayout":
        """The schema's, or else one that is inferred from all of the data and added to it."""
        if source.schema.views:
            return cls(views=source.schema.views)
        views = [_fit_view(view, source, options) for view in source.views]
        layout = cls(views=views)
        check_features(source.name, layout.width)
        for own, view in zip(views, source.views, strict=True):
            if own.embedding is None:
                own.offsets = _offsets(next(_encoded(own, view, layout._chunk_rows, source)))
        source.schema.views = views
        return layout

    @property
    def offsets(self) -> np.ndarray:
        """Of every feature."""
        parts = [np.zeros(view.width) for view in self.views]
        for part, view in zip(parts, self.views, strict=True):
            part[list(view.offsets)] = list(view.offsets.values())
        return np.concatenate(parts)

    @property
    def is_embedded(self) -> np.ndarray:
        """For every feature, whether it is of a text's or a sparse matrix's embedding."""
        widths = [view.width for view in self.views]
        return np.repeat([view.embedding is not None for view in self.views], widths)

    @property
    def is_category(self) -> np.ndarray:
        """For every feature, whether it stands for one value of a category."""
        parts = [part for view in self.views for part in (*(view.columns or ()),) or (view,)]
        kinds = [isinstance(part, Column) and part.kind == "category" for part in parts]
        return np.repeat(kinds, [part.width for part in parts])

    @property
    def is_computed(self) -> np.ndarray:
        """For every feature, whether it was computed, and so means nothing by itself."""
        is_computed = self.is_embedded
        for place in self.places:
            is_computed[place.axes] = True
        return is_computed

    @property
    def places(self) -> list[Place]:
        places, start = [], 0
        for view in self.views:
            columns = view.columns or []
            starts = accumulate((column.width for column in columns), initial=start)
            first = dict(zip((column.name for column in columns), starts, strict=False))
            for column in columns:
                if column.latitude:
                    own = first[column.name]
                    axes = [own + 1 + axis for axis in range(AXES)]
                    places.append(Place([first[column.latitude], own], axes))
            start += view.width
        return places

    @property
    def column_names(self) -> np.ndarray:
        """For each feature, the name of its column. A category's features share one."""
        each = (
            [column.name for column in view.columns for _ in range(column.width)]
            if view.columns
            else view.feature_names
            for view in self.views
        )
        return np.array(list(chain.from_iterable(each)))

    @property
    def _chunk_rows(self) -> int:
        return max(1, min(MAX_CHUNK_ROWS, CHUNK_VALUES // self.width))

    @property
    def width(self) -> int:
        return sum(view.width for view in self.views)

    @property
    def sample_shape(self) -> tuple[int, ...]:
        return (self.width,)

    @property
    def is_only_text(self) -> bool:
        return all(view.embedding not in (None, "sparse") for view in self.views)

    def chunks(self, source: Source) -> Iterator[Chunk]:
        """Yield samples in their own units less `offsets`. A missing or infinite value is NaN."""
        pairs = list(zip(self.views, self._matched_views(source), strict=True))
        rows, offsets = self._chunk_rows, self.offsets
        streams = [_encoded(layout, view, rows, source) for layout, view in pairs]
        for number, parts in enumerate(zip(*streams, strict=True)):
            with np.errstate(over="ignore"):
                if offsets.any():
                    parts = (np.concatenate(parts, axis=1, dtype=np.float64) - offsets,)
                x = np.concatenate(parts, axis=1, dtype=np.float32)
            known = np.isfinite(x)
            x[~known] = np.nan
            positions = number * rows + np.arange(len(x))
            usable = known.any(axis=1)
            reason = "it has no text" if self.is_only_text else "all of its values are missing"
            skipped = dict.fromkeys(positions[~usable].tolist(), reason)
            yield Chunk(x[usable] if skipped else x, positions[usable], skipped)

    def _matched_views(self, source: Source) -> list[View]:
        """Match views by their file names where those are the same, and otherwise in order."""
        if source.images:
            raise SchemaMismatch(
                f"{source.name} holds images, but the model was trained on vectors."
            )
        if len(source.views) != len(self.views):
            raise SchemaMismatch(
                f"The model needs {len(self.views)} view(s) "
                f"({listing(view.name for view in self.views)}), "
                f"but {source.name} has {len(source.views)}."
            )
        by_name = {view.name: view for view in source.views}
        if set(by_name) == {view.name for view in self.views}:
            return [by_name[view.name] for view in self.views]
        return source.views


def _encoded(layout: ViewLayout, view: View, rows: int, source: Source) -> Iterator[np.ndarray]:
    if isinstance(view, ArrayView):
        if layout.names and view.feature_names:
            view = with_features(view, layout.names)
        _check_width(layout, view.name, view.width)
        yield from view.chunks(rows)
        return
    columns, missing = _columns_to_read(layout, view), source.schema.missing
    unseen: dict[str, Counter[str]] = {c.name: Counter() for c in columns if c.kind == "category"}
    for number, chunk in enumerate(view.table.chunks(rows, [c.name for c in columns])):
        parts = []
        for column, cells in zip(columns, chunk.columns, strict=True):
            parts.append(encoded(view.table, column, cells, missing, number * rows))
            if column.name in unseen and source.is_new:
                unread = missing.without_any(cells.filter(np.isnan(parts[-1][:, 0])))
                unseen[column.name].update(unread.drop_null().to_pylist())
        by_name = {column.name: part for column, part in zip(columns, parts, strict=True)}
        for position, column in enumerate(columns):
            if column.latitude:
                place = on_the_sphere(by_name[column.latitude], parts[position])
                parts[position] = np.hstack([parts[position], place])
        yield np.concatenate(parts, axis=1)
    for column in columns:
        if (values := unseen.get(column.name)) and values.total() > MANY_UNSEEN * view.count:
            source.warnings.append(
                f"The column '{column.name}' has new values in {values.total():,} of "
                f"{view.count:,} rows, such as '{values.most_common(1)[0][0]}', which count as "
                f"missing. The model knows {listing(column.categories, 5)}."
            )


def _offsets(first_rows: np.ndarray) -> dict[int, float]:
    """The least value of each feature, such as Unix time, whose differences float32 would lose."""
    if first_rows.dtype.itemsize <= 4 and first_rows.dtype.kind not in "iu":
        return {}
    x = np.ma.masked_invalid(first_rows.astype(np.float64))
    with np.errstate(over="ignore", invalid="ignore"):
        is_far = abs(x.min(axis=0)) > FAR_OFFSET * x.std(axis=0)
        is_rounded = (x.astype(np.float32) != x).any(axis=0)
    return {
        int(n): float(x[:, n].min()) for n in np.flatnonzero((is_far & is_rounded).filled(False))
    }


def roles_in(view: TableView, options: ReadOptions, schema: Schema) -> dict[str, Role]:
    """Splits that were joined have theirs inferred anew, since one may lack a category."""
    roles = view.roles or roles_of(view.table, view.features, options, schema)
    return {name: roles[name] for name in view.features}


def report_roles(roles: dict[str, Role], table: str, schema: Schema) -> None:
    for name, role in roles.items():
        schema.left_out += [] if role.column else [LeftOut(table, name, role.reason)]
        schema.notes += [f"{table}: {role.note}"] if role.note else []
        schema.warnings += [f"{table}: {role.warning}"] if role.warning else []


def _fit_view(view: View, source: Source, options: ReadOptions) -> ViewLayout:
    if isinstance(view, ArrayView):
        embedding = view.embedding.kind if view.embedding else None
        return ViewLayout(
            name=view.name, width=view.width, embedding=embedding, names=view.feature_names
        )
    roles = roles_in(view, options, source.schema)
    roles = roles if source.schema.is_migrated else with_places(roles)
    report_roles(roles, view.table.name, source.schema)
    columns = [role.column for role in roles.values() if role.column]
    if not columns:
        reasons = [f"{item.name} ({item.reason})" for item in source.schema.left_out]
        reasons += [f"{source.id_column} (the id)"] if source.id_column else []
        raise InputError(
            f"{view.name} has no column that can be a feature: {listing(reasons, 8)}. To cluster "
            "a column of words, name it under data.text. If columns ran together, set "
            "data.delimiter."
        )
    return ViewLayout(name=view.name, width=sum(c.width for c in columns), columns=columns)


def _columns_to_read(layout: ViewLayout, view: TableView) -> list[Column]:
    if layout.columns is None:
        if layout.names and view.table.types.keys() >= set(layout.names):
            return [Column(name=name) for name in layout.names]
        if len(view.features) == 1 and layout.width > 1:
            return [Column(name=view.features[0], kind="list", width=layout.width)]
        _check_width(layout, view.name, len(view.features))
        return [Column(name=name) for name in view.features]
    check_has_columns(view.table, [column.name for column in layout.columns])
    return layout.columns


def check_has_columns(table: Table, names: Sequence[str]) -> None:
    present = set(table.columns)
    if absent := [name for name in names if name not in present]:
        unused = present - set(names)
        raise SchemaMismatch(
            f"{table.name} lacks {len(absent):,} column(s) that the model needs: "
            f"{listing(absent, 8)}.{near_miss(absent[0], unused)}"
        )


def _check_width(layout: ViewLayout, name: str, width: int) -> None:
    if width != layout.width:
        by_name = " Give a table, so that they can be found by name." if layout.columns else ""
        raise SchemaMismatch(
            f"{name} has {width:,} features, but the model needs {layout.width:,}.{by_name}"
        )
