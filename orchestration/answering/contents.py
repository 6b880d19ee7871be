"""Stores what the samples hold, for the report and for `update`. Only the driver has the data."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orchestration.progress import ProgressCallback
from orchestration.revisions.answer import Answer, with_columns
from training.answer.cluster_profiles.thumbnails import thumbnails_from
from training.core.errors import InputError
from training.core.sampling import sampled_rows
from training.data.contents import digests, shown_cells
from training.data.embedding.views import content_in
from training.data.images.layout import ImageLayout
from training.data.prepare.collecting import Layout
from training.data.source import Source

MAX_ROWS = 50_000
MAX_THUMBNAILS = 2000
MIN_CHARACTERS, MAX_CHARACTERS = 300, 2000
CHARACTERS_IN_ALL = 10_000_000
SHOWN_CHARACTERS = 300
SHOWN_COLUMNS = 8
CELL_CHARACTERS = 40


def contents_of(
    answer: Answer,
    source: Source,
    samples: np.ndarray,
    layout: Layout,
    thumbnails: dict[int, bytes],
    callback: ProgressCallback,
) -> dict[str, object]:
    """The columns of `contents` for the answer's last rows, which are these samples of the source.

    `thumbnails` are those that are stored already, by row.
    """
    own = answer.trained[-len(samples) :]
    rows, columns = own["row"].to_numpy(), dict[str, object]()
    is_needed = (
        np.isin(rows, answer.tables["samples"]["row"]) | own["ask_rank"].is_valid().to_numpy()
    )
    most = MAX_THUMBNAILS - is_needed.sum() if source.images else MAX_ROWS
    chosen = np.union1d(np.flatnonzero(is_needed), sampled_rows(len(rows), max(0, most)))
    places = pc.index_in(pa.array(rows), pa.array(rows[chosen]))
    try:
        columns["digest"] = digests(source, samples)
        if isinstance(layout, ImageLayout):
            lacking = np.array([n for n in chosen if rows[n] not in thumbnails], int)
            made = thumbnails_from(source, layout, samples[lacking])
            thumbnails = thumbnails | {
                rows[np.searchsorted(samples, n)]: own for n, own in made.items()
            }
            columns["thumbnail"] = list(map(thumbnails.get, rows))
        else:
            shown = {
                "text": _texts(source, samples[chosen]),
                "cells": _cells(answer, source, samples[chosen]),
            }
            columns |= {name: each.take(places) for name, each in shown.items() if each is not None}
    except (OSError, InputError) as error:  # Files can go during a long search.
        callback.note(f"The report will have no thumbnails or values: {error}")
    return {"row": rows, **columns}


def thumbnails_in(contents: pa.Table) -> dict[int, bytes]:
    rows = contents.filter(contents["thumbnail"].is_valid())
    return dict(zip(rows["row"].to_pylist(), rows["thumbnail"].to_pylist(), strict=True))


def with_contents(answer: Answer, contents: pa.Table) -> Answer:
    """`samples` gets its texts and thumbnails from there, so that any can become an example."""
    samples = answer.tables["samples"]
    own = contents.take(pc.index_in(samples["row"], contents["row"].combine_chunks()))
    text = pc.utf8_slice_codeunits(own["text"], 0, SHOWN_CHARACTERS)
    samples = with_columns(samples, text=text, thumbnail=own["thumbnail"])
    return replace(answer, tables=answer.tables | {"samples": samples}, contents=contents)


def _texts(source: Source, samples: np.ndarray) -> pa.ChunkedArray | None:
    origins = [origin for origin in source.schema.embedded or () if origin.columns]
    if not (texts := [content_in(source, each).take(samples).fill_null("") for each in origins]):
        return None
    length = np.clip(CHARACTERS_IN_ALL // len(samples), MIN_CHARACTERS, MAX_CHARACTERS)
    return pc.utf8_slice_codeunits(pc.binary_join_element_wise(*texts, " "), 0, int(length))


def _cells(answer: Answer, source: Source, samples: np.ndarray) -> pa.ChunkedArray | None:
    """The most telling columns. One that is no feature may have been left out as private."""
    used = {column.name for view in source.schema.views or () for column in view.columns or ()}
    hidden = set(source.columns) - used
    cells = shown_cells(source, samples, hidden, answer.telling_columns, SHOWN_COLUMNS)
    pairs = [
        pc.binary_join_element_wise(f"{name}:", _short(own), " ") for name, own in cells.items()
    ]
    return pc.binary_join_element_wise(*pairs, " · ") if pairs else None


def _short(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float32(), safe=False)
    return pc.utf8_slice_codeunits(cells.cast(pa.string()).fill_null(""), 0, CELL_CHARACTERS)
