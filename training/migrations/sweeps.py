"""Carries on a sweep of format 1 or 2, which stored no schema and no file of hints."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from training.core.errors import InputError, listing
from training.data.description import outlined_pass
from training.data.schema import Schema
from training.data.selection import Selection, SelectionOptions
from training.data.source import Request, Source
from training.networks.pretrained import Backbone


def hints_in(predictions: pa.Table) -> list[tuple[int, str, str]]:
    """The position, id and label of each hint in one condition's predictions."""
    labels = Schema().missing.among_labels(predictions["hint"]).to_pylist()
    rows = enumerate(zip(predictions["id"].to_pylist(), labels, strict=True))
    return [(sample, name, label) for sample, (name, label) in rows if label is not None]


def framed_as_before(backbone: Backbone, fingerprints: Sequence[str]) -> Backbone:
    """Format 2 could resize photos to a pixel more or less, and its sweeps go on with that size."""
    framing = backbone.spec.framing
    for nearby in framing.with_nearby_sizes() if framing and fingerprints else ():
        spec = backbone.spec.model_copy(update={"framing": nearby})
        candidate = Backbone(backbone.network, spec, backbone.projection)
        if candidate.fingerprint in fingerprints:
            return candidate
    return backbone


def warn_of_new_reading(
    source: Source, inputs: Sequence[Any], data: SelectionOptions, request: Request
) -> None:
    """The sweep goes on as it began. Say so, if a new one would read the table differently."""
    if not (source.is_table and request.schema.is_migrated and request.schema.views):
        return
    try:
        fresh = Selection.open(inputs, data, replace(request, schema=Schema()))
        outlined_pass(fresh, data.read_options)
        differences = list(_differences(source, fresh.whole))
    except InputError as error:
        differences = [f"refuse it ({error})"]
    if differences:
        source.warnings.append(
            f"This sweep goes on reading {source.name} as an earlier release did. A new one would "
            f"{'; '.join(differences)}. For that, give the same command with another --out."
        )


def _differences(then: Source, now: Source) -> Iterator[str]:
    used, wanted = then.schema.feature_columns, now.schema.feature_columns
    if now.count != then.count:
        yield f"have {now.count:,} samples, not {then.count:,}"
    if added := [name for name in wanted if name not in used]:
        yield f"also use {listing(added, 8)}"
    if dropped := [name for name in used if name not in wanted]:
        yield f"not use {listing(dropped, 8)}"
    if now.id_column != then.id_column:
        yield f"take the ids from {now.id_column or 'the positions'}"
    old, new = (
        {c.name: c for v in s.schema.views or () for c in v.columns or ()} for s in (then, now)
    )
    if recoded := [n for n in old if n in new and old[n].feature_names != new[n].feature_names]:
        yield f"read the values of {listing(recoded, 8)} differently"
