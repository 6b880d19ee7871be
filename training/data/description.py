"""Says in words how data was read. Needs neither torch nor Ray."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from training.core.errors import InputError, listing
from training.data.embedding.outlines import Outlines
from training.data.embedding.views import EmbeddedView, fit_embedders, remarks_on, with_embeddings
from training.data.images.layout import DEFAULT_MAX_SIDE, ImageLayout, Survey
from training.data.options import ReadOptions
from training.data.prepare.collecting import Pass, describe_skipped
from training.data.prepare.scaling import Scaling
from training.data.schema import ViewLayout
from training.data.selection import Selection
from training.data.source import INDEX, Source
from training.data.tables.vectors import VectorLayout

MAX_NAMED = 500
MIN_ROWS_FOR_STRAYS = 20
MAX_CHECKED_FEATURES = 200
STRAY_SPANS = 10
"""A stray value lies this many times the span of the others away from them."""


@dataclass
class Description:
    """How data was read, as facts and treatments for `inspect` and the manifest."""

    headline: str
    facts: list[tuple[str, str]] = field(default_factory=list)
    """Topics and what is so."""

    treatments: list[tuple[str, str]] = field(default_factory=list)
    """What was changed, left out or assumed: the part that a user may want to overrule."""

    cautions: list[str] = field(default_factory=list)
    """What makes the held-out scores mislead, in sentences."""

    def sentences(self) -> list[str]:
        return [self.headline, *(f"{t}: {text}" for t, text in [*self.facts, *self.treatments])]


def inspect_selection(
    selection: Selection, options: ReadOptions, image_size: int | None
) -> Description:
    """Describe data as a sweep would read it. Of image files, only a sample is opened."""
    source = selection.training
    if source.images:
        survey = Survey.of(source)
        layout = ImageLayout.fit(survey, image_size)
        description = describe_images(source, survey, layout, survey.unreadable)
        if not image_size and max(layout.height, layout.width) == DEFAULT_MAX_SIDE:
            description.treatments.append(("Note", "a pretrained encoder may get larger images."))
        if (opened := len(survey.sizes) + len(survey.unreadable)) < source.count:
            description.facts.append(("Checked", f"{opened} of the images; a run reads them all"))
        return description
    reading, embedded = outlined_pass(selection, options)
    vectors, outlined = reading.layout, reading.source
    assert isinstance(vectors, VectorLayout)
    x = reading.to_array()
    scaling = Scaling.fit(x, vectors)
    if embedded:  # Only a run, which embeds, can tell.
        scaling.unrelated = []
    description = describe_vectors(outlined, vectors, scaling, x, reading.skipped)
    description.treatments[:0] = describe_embedded(source, embedded)
    return description


def outlined_pass(
    selection: Selection, options: ReadOptions
) -> tuple[Pass, Sequence[EmbeddedView]]:
    """A reading of vectors that embeds nothing. With a stored schema, its fingerprint holds."""
    whole, training = selection.whole, selection.training
    embedded = fit_embedders(whole, training, options, Outlines(whole.schema))
    whole, training = (with_embeddings(s, embedded, lambda *_: iter(())) for s in (whole, training))
    return Pass(VectorLayout.fit(whole, options), training), embedded


def samples_if_same(
    selection: Selection, options: ReadOptions, fingerprint: str
) -> np.ndarray | None:
    """The positions of the usable training samples, if they are those of a stored fingerprint."""
    try:
        reading, _ = outlined_pass(selection, options)
        deque(reading, maxlen=0)
    except InputError:
        return None
    return reading.rows if reading.fingerprint == fingerprint else None


def describe_embedded(source: Source, embedded: Sequence[EmbeddedView]) -> list[tuple[str, str]]:
    treatments = [
        ("Text" if each.origin.columns else "Sparse", f"{each.origin.name}: {each.embedder}")
        for each in embedded
    ]
    return [*treatments, *(("Text", remark) for remark in remarks_on(source, embedded))]


def describe_images(
    source: Source, survey: Survey, layout: ImageLayout, skipped: dict[int, str]
) -> Description:
    colour = {1: "grey", 3: "colour"}.get(layout.channels, f"{layout.channels}-channel")
    sizes = sorted(set(survey.sizes), key=lambda size: size[0] * size[1])
    shown = [f"{width}×{height}" for height, width in (sizes[0], sizes[-1])]
    size = shown[0] if len(sizes) == 1 else f"{shown[0]} to {shown[1]}"
    description = Description(f"{source.count - len(skipped):,} {colour} images, {size} px")
    if sizes != [(layout.height, layout.width)]:
        target = f"{layout.width}×{layout.height} px"
        stretches = layout.framing and layout.framing.stretches
        how = f"to {target}" if stretches else f"to cover {target}, keeping the centre"
        description.treatments.append(("Resized", how))
    return _with_common_parts(description, source, skipped)


def describe_vectors(
    source: Source, layout: VectorLayout, scaling: Scaling, x: np.ndarray, skipped: dict[int, str]
) -> Description:
    description = Description(f"{len(x):,} samples, {_shape(layout)}")
    description.facts += [("View", f"{view.name}: {_contents(view)}") for view in layout.views]
    equally = "; each view counts equally" if layout.views[1:] else ""
    description.facts.append(("Scaling", f"each feature is standardised{equally}"))
    treatments = description.treatments
    columns = [column for view in layout.views for column in view.columns or []]
    if coded := [f"{c.name} ({c.width})" for c in columns if c.kind == "category"]:
        treatments.append(("Categories", f"one feature per value of {listing(coded, 10)}"))
    if places := [f"{c.latitude} and {c.name}" for c in columns if c.latitude]:
        treatments.append(("Places", f"{listing(places, 5)} are compared as points on a sphere"))
    if unrelated := list(dict.fromkeys(layout.column_names[scaling.kept][scaling.unrelated])):
        why = "count for little, as no other column is related to them"
        treatments.append(("Unrelated", f"{listing(unrelated, 10)} {why}"))
    if gaps := _gaps(layout, x):
        counts = listing((f"{name} ({count:,})" for name, count in gaps.most_common()), 10)
        treatments.append(("Missing", f"filled with the feature's mean in {counts}"))
    if strays := _stray_cells(source, layout, x, skipped):
        treatments.append(("Stray values", f"check {listing(strays, 5)}, far from all the others"))
    if centred := [view.feature_names[n] for view in layout.views for n in view.offsets]:
        how = "is taken from its least value on, as float32 would round its differences away"
        description.facts.append(("Offset", f"each of {listing(centred, 5)} {how}"))
    if constant := (~np.delete(layout.is_computed, scaling.kept)).sum():
        treatments.append(("Left out", f"{constant:,} constant feature(s) of arrays or lists"))
    return _with_common_parts(description, source, skipped)


def _shape(layout: VectorLayout) -> str:
    widths = [f"{view.width:,}" for view in layout.views if not view.embedding]
    plain = [f"{len(widths)} views of {', '.join(widths)}"] if widths[1:] else widths
    embedded = [_contents(view) for view in layout.views if view.embedding]
    return " and ".join([*(f"{each} features" for each in plain), *embedded])


def _contents(view: ViewLayout) -> str:
    if view.embedding:
        return "a sparse matrix" if view.embedding == "sparse" else "text"
    if view.columns is None:
        return f"an array of {view.width:,} features"
    return f"{len(view.columns):,} column(s): {listing((c.name for c in view.columns), 8)}"


def _stray_cells(
    source: Source, layout: VectorLayout, x: np.ndarray, skipped: dict[int, str]
) -> list[str]:
    """In each column of a table, the cell that is most likely to be mistyped, if any is."""
    has_arrays = any(view.columns is None and not view.embedding for view in layout.views)
    if has_arrays or len(x) < MIN_ROWS_FOR_STRAYS:
        return []
    names = [name for view in layout.views for name in view.feature_names]
    rows, strays = np.delete(np.arange(source.count), list(skipped)), []
    offsets = layout.offsets
    for feature in np.flatnonzero(~layout.is_computed)[:MAX_CHECKED_FEATURES]:
        name, column = names[feature], x[:, feature] + offsets[feature]
        known = column[np.isfinite(column)]
        if len(known) < MIN_ROWS_FOR_STRAYS:
            continue
        trimmed = 1 + len(known) // 1000
        low, high = np.partition(known, [trimmed, -1 - trimmed])[[trimmed, -1 - trimmed]].tolist()
        row = np.nanargmax(np.abs(column - (low + high) / 2))
        if 0 < STRAY_SPANS * (high - low) < abs(column[row] - low):
            where = "row" if source.ids is None else "id"
            strays.append(f"{column[row]:g} in '{name}' ({where} {source.ids_at(rows[[row]])[0]})")
    return strays


def _gaps(layout: VectorLayout, x: np.ndarray) -> Counter[str]:
    """Count the rows with a missing value, for each column or array."""
    gaps: Counter[str] = Counter()
    start = 0
    for view in layout.views:
        for name, width in [(c.name, c.width) for c in view.columns or []] or [
            (view.name, view.width)
        ]:
            gaps[name] += int(np.isnan(x[:, start : start + width]).any(axis=1).sum())
            start += width
    return +gaps


def _with_common_parts(
    description: Description, source: Source, skipped: dict[int, str]
) -> Description:
    if source.ids is None:
        ids = "none; samples are known by their position"
    else:
        is_named = source.id_column not in (None, INDEX)
        origin = f"'{source.id_column}'" if is_named else source.id_column or "the file names"
        ids = f"{origin}, such as {source.ids[0]}"
    description.facts += [("Ids", ids), ("Labels", _labels(source))]
    reasons: dict[str, list[str]] = {}
    for item in (*source.left_out, *source.schema.left_out):
        origin = f" in {item.source}" if item.source != source.name else ""
        reasons.setdefault(item.reason, []).append(f"{item.name}{origin}")
    treatments = description.treatments
    treatments += [
        ("Left out", f"{listing(names, MAX_NAMED)}: {why}") for why, names in reasons.items()
    ]
    if skipped or source.other_rows:
        treatments.append(("Skipped", describe_skipped(source, skipped, MAX_NAMED // 10)))
    treatments += [("Note", note) for note in (*source.notes, *source.schema.notes)]
    treatments += [("Warning", warning) for warning in (*source.warnings, *source.schema.warnings)]
    return description


def _labels(source: Source) -> str:
    if source.labels is None:
        return "none"
    sizes = pc.value_counts(source.labels.drop_null()).field("counts").to_pylist() or [0]
    spread = (
        f"{max(sizes):,} each" if min(sizes) == max(sizes) else f"{min(sizes):,} to {max(sizes):,}"
    )
    unlabelled = f", {source.labels.null_count:,} unlabelled" if source.labels.null_count else ""
    return f"{len(sizes):,} classes ({spread}{unlabelled}) from {source.labels_from}"
