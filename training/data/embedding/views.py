"""Finds the views that need an embedder, and puts their features in their place."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from training.core.errors import InputError
from training.data.embedding.embedder import Compute, Embedder
from training.data.limits import MAX_FEATURES
from training.data.missing import Missing
from training.data.options import ReadOptions
from training.data.schema import Origin, SchemaMismatch
from training.data.source import ArrayView, Embedded, Source, TableView, View
from training.data.subsets import in_even_chunks
from training.data.tables.cells import as_text
from training.data.tables.vectors import check_has_columns, report_roles, roles_in

MAX_DENSE_VALUES = 50_000_000
MIN_REDUCED_WIDTH = 1000
"""A sparse matrix that is smaller, or narrower, is made dense, and keeps all its preprocessings."""


@dataclass(frozen=True)
class EmbeddedView:
    origin: Origin
    embedder: Embedder


def content_in(source: Source, origin: Origin) -> Any:
    """A column of texts, or a matrix."""
    view = source.views[_position_in(source, origin)]
    if origin.columns and isinstance(view, TableView):
        return _joined_texts(view, origin.columns, source.schema.missing)
    if not origin.columns and isinstance(view, ArrayView):
        return view
    needed = f"a table with the text of '{origin.name}'" if origin.columns else "a matrix"
    raise SchemaMismatch(f"The model needs {needed}, and {view.name} is none.")


def _position_in(source: Source, origin: Origin) -> int:
    names = [view.name for view in source.views]
    position = names.index(origin.view) if origin.view in names else origin.position
    if source.images or position >= len(names):
        raise SchemaMismatch(f"{source.name} lacks the view '{origin.view}' that the model needs.")
    return position


class EmbedderFactory(Protocol):
    def for_text(self, texts: pa.ChunkedArray, name: str) -> Embedder: ...

    def for_sparse(self, view: ArrayView) -> Embedder: ...


def fit_embedders(
    whole: Source, training: Source, options: ReadOptions, factory: EmbedderFactory
) -> tuple[EmbeddedView, ...]:
    """All rows say which views need one. Only the training rows are fitted."""
    if whole.schema.embedded is None:
        whole.schema.embedded = list(_origins(whole, options))
    fitted = []
    for origin in whole.schema.embedded:
        content = content_in(training, origin)
        if not origin.columns:
            fitted.append(EmbeddedView(origin, factory.for_sparse(content)))
        elif content.null_count == len(content):
            raise InputError(f"data.text: '{origin.name}' is empty in every row.")
        else:
            fitted.append(EmbeddedView(origin, factory.for_text(content, origin.name)))
    return tuple(fitted)


def has_text(source: Source) -> bool:
    return any(isinstance(view, TableView) and view.text for view in source.views)


def texts_in(source: Source) -> Iterator[pa.ChunkedArray]:
    for view in source.views:
        if isinstance(view, TableView) and view.text:
            yield _joined_texts(view, view.text, source.schema.missing)


def _origins(source: Source, options: ReadOptions) -> Iterator[Origin]:
    for position, view in enumerate(source.views):
        if isinstance(view, TableView) and view.text:
            roles = roles_in(view, options, source.schema)
            if is_only_text := not any(role.column for role in roles.values()):
                report_roles(roles, view.table.name, source.schema)
            yield Origin(view.name, position, tuple(view.text), is_only_text)
        elif isinstance(view, ArrayView) and view.sparse is not None:
            is_large = view.count * view.width > MAX_DENSE_VALUES or view.width > MAX_FEATURES
            if is_large and view.width > MIN_REDUCED_WIDTH:
                yield Origin(view.name, position, (), is_whole_view=True)


def with_embeddings(source: Source, embedded: Sequence[EmbeddedView], compute: Compute) -> Source:
    """Nothing is computed until the new views are read. Text follows the table that it is from."""
    if not embedded:
        return source
    views: list[list[View]] = [[view] for view in source.views]
    for each in embedded:
        own = views[_position_in(source, each.origin)]
        own[:] = [*([] if each.origin.is_whole_view else own), _view_of(each, source, compute)]
    return replace(source, views=[view for own in views for view in own])


def remarks_on(source: Source, embedded: Iterable[EmbeddedView]) -> Iterator[str]:
    for each in (each for each in embedded if each.origin.columns):
        texts = content_in(source, each.origin)
        empty = [f"{texts.null_count:,} text(s) are empty"] if texts.null_count else []
        yield from (f"{each.origin.name}: {r}" for r in [*empty, *each.embedder.remarks(texts)])


def _view_of(embedded: EmbeddedView, source: Source, compute: Compute) -> ArrayView:
    content, embedder = content_in(source, embedded.origin), embedded.embedder
    chunks = in_even_chunks(lambda: embedder.features(content, compute))
    mark = Embedded(embedder.kind, _fingerprint(content))
    return ArrayView(embedded.origin.name, source.count, embedder.width, chunks, embedding=mark)


def _joined_texts(view: TableView, columns: Sequence[str], missing: Missing) -> pa.ChunkedArray:
    check_has_columns(view.table, columns)
    content = view.table.read(columns)
    if nested := [name for name in columns if pa.types.is_nested(content[name].type)]:
        raise InputError(f"data.text: '{nested[0]}' should hold one text in each row.")
    parts = (missing.among_texts(cells).fill_null("") for cells in content.columns)
    joined = pc.utf8_normalize(pc.binary_join_element_wise(*parts, " "), "NFC")
    return as_text(pc.replace_substring_regex(joined, r"[\s\pZ]+", " "))


def _fingerprint(content: Any) -> str:
    digest = hashlib.sha256()
    if not isinstance(content, ArrayView):
        for text in content.to_pylist():
            digest.update(f"{text or ''}\0".encode())
    elif content.sparse is not None:
        matrix = content.sparse.sorted_indices()
        for part, kind in ((matrix.indptr, "i8"), (matrix.indices, "i4"), (matrix.data, "f4")):
            digest.update(part.astype(kind).data)
    else:
        for chunk in content.chunks(max(1, 2**21 // content.width)):
            digest.update(chunk.astype("f4", order="C").data)
    return digest.hexdigest()[:16]
