"""From views, as tables or arrays, to one matrix of numbers."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from training.data.limits import check_features
from training.data.options import ReadOptions
from training.data.source import ArrayView, Chunk, LeftOut, Source, TableView, View
from training.data.tables.columns import (
    Column,
    category_text,
    check_one_decimal_mark,
    encode_column,
    plan_column,
)
from training.errors import InputError, listing, near_miss

CHUNK_VALUES = 2**21
MAX_CHUNK_ROWS = 8192
MANY_UNSEEN = 0.1


class ViewLayout(BaseModel):
    name: str
    width: int
    columns: list[Column] | None = None
    """None for an array, whose features have only a position."""

    @property
    def feature_names(self) -> list[str]:
        if self.columns is None:
            return [f"{self.name}[{i}]" for i in range(self.width)]
        return [name for column in self.columns for name in column.feature_names]


class VectorLayout(BaseModel):
    """Which numbers make up a sample, and in what order. It travels with the model."""

    kind: Literal["vectors"] = "vectors"
    views: list[ViewLayout]

    @classmethod
    def fit(cls, source: Source, options: ReadOptions) -> "VectorLayout":
        """Look at all of the data. Columns that cannot be used are added to `source.left_out`."""
        views = [_fit_view(view, source, options) for view in source.views]
        layout = cls(views=views)
        check_features(source.name, layout.width)
        return layout

    @property
    def width(self) -> int:
        return sum(view.width for view in self.views)

    @property
    def sample_shape(self) -> tuple[int, ...]:
        return (self.width,)

    def chunks(self, source: Source) -> Iterator[Chunk]:
        """Yield samples in their own units, with NaN for a missing or infinite value."""
        pairs = list(zip(self.views, self._matched_views(source), strict=True))
        rows = max(1, min(MAX_CHUNK_ROWS, CHUNK_VALUES // self.width))
        streams = [_encoded(layout, view, rows, source) for layout, view in pairs]
        for number, parts in enumerate(zip(*streams, strict=True)):
            with np.errstate(over="ignore"):
                x = np.concatenate(parts, axis=1, dtype=np.float32)
            known = np.isfinite(x)
            x[~known] = np.nan
            positions = number * rows + np.arange(len(x))
            usable = known.any(axis=1)
            skipped = dict.fromkeys(positions[~usable].tolist(), "all of its values are missing")
            yield Chunk(x[usable] if skipped else x, positions[usable], skipped)

    def _matched_views(self, source: Source) -> list[View]:
        """Match views by their file names where those are the same, and otherwise in order."""
        if source.images:
            raise InputError(f"{source.name} holds images, but the model was trained on vectors.")
        if len(source.views) != len(self.views):
            raise InputError(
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
        _check_width(layout, view.name, view.width)
        yield from view.chunks(rows)
        return
    columns = _columns_to_read(layout, view)
    unseen: dict[str, Counter[str]] = {c.name: Counter() for c in columns if c.kind == "category"}
    for number, chunk in enumerate(view.table.chunks(rows, [c.name for c in columns])):
        check_one_decimal_mark(view.table, chunk, columns)
        parts = []
        for column, cells in zip(columns, chunk.columns, strict=True):
            parts.append(encode_column(view.table, column, cells, source.missing, number * rows))
            if column.name in unseen and source.is_new:
                unread = category_text(cells.filter(np.isnan(parts[-1][:, 0])), source.missing)
                unseen[column.name].update(unread.drop_null().to_pylist())
        yield np.concatenate(parts, axis=1)
    for column in columns:
        if (values := unseen.get(column.name)) and values.total() > MANY_UNSEEN * view.count:
            source.warnings.append(
                f"The column '{column.name}' has new values in {values.total():,} of "
                f"{view.count:,} rows, such as '{values.most_common(1)[0][0]}', which count as "
                f"missing. The model knows {listing(column.categories, 5)}."
            )


def _fit_view(view: View, source: Source, options: ReadOptions) -> ViewLayout:
    if isinstance(view, ArrayView):
        return ViewLayout(name=view.name, width=view.width)
    content = view.table.read(view.features) if view.features else pa.table({})
    columns = []
    for name, cells in zip(view.features, content.columns, strict=True):
        plan = plan_column(view.table, name, cells, options)
        if isinstance(plan, Column):
            columns.append(plan)
        else:
            source.left_out.append(LeftOut(view.table.name, name, plan))
    if not columns:
        reasons = [f"{item.name} ({item.reason})" for item in source.left_out]
        reasons += [f"{source.id_column} (the id)"] if source.id_column else []
        raise InputError(
            f"{view.name} has no column that can be a feature: {listing(reasons, 8)}. "
            "If its columns ran together, set data.delimiter."
        )
    check_one_decimal_mark(view.table, content, columns)
    return ViewLayout(name=view.name, width=sum(c.width for c in columns), columns=columns)


def _columns_to_read(layout: ViewLayout, view: TableView) -> list[Column]:
    if layout.columns is None:
        if len(view.features) == 1 and layout.width > 1:
            return [Column(name=view.features[0], kind="list", width=layout.width)]
        _check_width(layout, view.name, len(view.features))
        return [Column(name=name) for name in view.features]
    present = set(view.table.columns)
    if absent := [column.name for column in layout.columns if column.name not in present]:
        unused = present - {column.name for column in layout.columns}
        raise InputError(
            f"{view.table.name} lacks {len(absent):,} column(s) that the model needs: "
            f"{listing(absent, 8)}.{near_miss(absent[0], unused)}"
        )
    return layout.columns


def _check_width(layout: ViewLayout, name: str, width: int) -> None:
    if width != layout.width:
        by_name = " Give a table, so that they can be found by name." if layout.columns else ""
        raise InputError(
            f"{name} has {width:,} features, but the model needs {layout.width:,}.{by_name}"
        )
