"""Reads `data.hints`: labels for a few rows, from a column, a file or an earlier sweep."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orchestration.earlier import KeptHint
from results.storage.manifest import IN_MEMORY
from search_spaces.schema import DataSection
from training.core.errors import InputError
from training.core.files import exists, expanded
from training.core.remote import on_this_machine
from training.data.contents import differing, digests, shown_cells
from training.data.prepare.preparation import Split
from training.data.readers.labels import Labels
from training.data.source import Source

ASKED_COLUMNS = ("id", "label", "row", "guess", "confidence")
"""The columns of its own that `ask` writes."""

CHECKED_ROWS = 500
_BLANKS = ("-1", "NA")
"""scikit-learn's and R's marks for no label. As the hint of most rows, they can be nothing else."""


def given_hints(source: Source, data: DataSection, given: Any = None) -> pa.ChunkedArray | None:
    """A hint or null for each sample of the source. `given` is an object from Python."""
    if given is not None:
        hints = _joined(Labels.of_hints(given, source), source)
    elif data.hints_source is None:
        return None
    elif source.hints is None:
        hints = _from_file(data.hints_source, source, data)
    else:
        hints = source.schema.missing.among_labels(source.hints)
    for blank in _BLANKS:
        if pc.sum(pc.equal(hints, blank), min_count=0).as_py() > len(hints) / 2:
            hints = pc.if_else(pc.equal(hints, blank), None, hints)
    if hints.null_count == len(hints):
        raise InputError(
            f"hints: '{data.hints or IN_MEMORY}' has no label for any row. Fill in a few."
        )
    # `ask` puts an apostrophe before a formula's sign, and pandas saves 1 as 1.0 beside a blank.
    hints = pc.replace_substring_regex(hints, r"^'(\s*[=+\-@＝＋－＠])", r"\1")  # noqa: RUF001
    hints = pc.replace_substring_regex(hints, r"^(-?\d+)[.,]0+$", r"\1")
    # They are typed by hand, so `Ash` and `ash` are one label. The first spelling is kept.
    keys = pc.utf8_lower(pc.utf8_normalize(hints, "NFKC"))
    return hints.take(pc.index_in(keys, keys.combine_chunks()))


def _from_file(given: str, source: Source, data: DataSection) -> pa.ChunkedArray:
    path = expanded(on_this_machine(given))
    if not exists(path) or path.is_dir():
        raise InputError(f"hints: '{given}' is not a file, and not a column of {source.name}.")
    return _joined(Labels.of_file(path, source, data), source)


def _joined(labels: Labels, source: Source) -> pa.ChunkedArray:
    hints, (samples, keys) = labels.joined_to(source, are_hints=True)
    rows = np.flatnonzero(samples >= 0)[:CHECKED_ROWS]
    if labels.table is None or keys is None or not len(rows):
        return hints
    # `ask` copies each row's values. They show whether the ids still mean the same samples.
    own, copy = (
        shown_cells(source, samples[rows], {*source.keys, "label"}, labels.table.columns),
        labels.table.take(rows),
    )
    names = [
        name
        for name in own
        if name in copy.types and name.lower() not in ASKED_COLUMNS and not source.images
    ]
    differs = [differing(own[name], copy.column(name), source) for name in names]
    if differs and (is_other := np.mean(differs, axis=0) > 0.5).any():
        other = keys[int(rows[is_other.argmax()])]
        raise InputError(
            f"{labels.own.name} shows other values for the id '{other}' "
            f"than {source.name} has, so the data was sorted or changed since. Give the data as "
            "it was, or `consweep ask` again."
        )
    return hints


def as_kept(hints: pa.ChunkedArray, source: Source, train: Split) -> list[KeptHint]:
    """From a hint or null for each sample of the source, those of the training samples."""
    samples = np.searchsorted(source.rows, train.rows)
    hinted = np.flatnonzero(hints.take(samples).is_valid())
    ids, labels = train.ids.take(hinted).to_pylist(), hints.take(samples[hinted]).to_pylist()
    return list(
        map(KeptHint, hinted.tolist(), ids, labels, digests(source, samples[hinted]).tolist())
    )


def still_valid(hints: list[KeptHint], source: Source, train: Split) -> list[KeptHint]:
    """Of hints for other data, those whose id has the same values here."""
    found = pc.index_in(pa.array([hint.id for hint in hints], pa.string()), train.ids).to_pylist()
    by_sample = {n: hint for n, hint in zip(found, hints, strict=True) if n is not None}
    samples = np.array(sorted(by_sample), int)
    now = digests(source, np.searchsorted(source.rows, train.rows[samples])) if by_sample else ()
    pairs = zip(samples.tolist(), now, strict=True)
    valid = [by_sample[n]._replace(sample=n) for n, own in pairs if own == by_sample[n].digest]
    # Without ids, a few rows are in their old place only by chance.
    return valid if source.ids is not None or len(valid) == len(hints) else []
