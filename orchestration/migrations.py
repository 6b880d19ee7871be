"""Opens sweeps of formats 1 and 2, which stored no schema, and says how they were read."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow.compute as pc

from results.storage import layout
from results.storage.manifest import Manifest
from results.storage.store import Store
from results.tables.parquet import Tables
from search_spaces.schema import DataSection
from training.answer.model_file import header_of
from training.core.errors import InputError, listing
from training.data.description import outlined_pass
from training.data.schema import Schema
from training.data.selection import Selection
from training.data.source import Request, Source
from training.migrations.models import schema_of_version
from training.networks.pretrained import Backbone


def schema_of(store: Store, manifest: Manifest, number: int) -> Schema:
    """A sweep that never came to its end has no model, so its columns are inferred again."""
    with contextlib.suppress(FileNotFoundError, KeyError, ValueError):
        described = header_of(store.read(layout.model_file(number)), "the model")
        return Schema.model_validate(described["data_schema"])
    recorded = (manifest.defaults or {}).get("keys", {}) | manifest.identity
    schema = schema_of_version(recorded.get("data.rules", 1))
    is_workbook = manifest.conditions[number].source.endswith((".xlsx", ".xlsm"))
    return schema.model_copy(update={"per_cent": 100}) if is_workbook else schema


def hints_in_predictions(store: Store, manifest: Manifest) -> list[list[tuple[int, str, str]]]:
    """For each condition, the position, id and label of each hint."""
    if not any(info.hints for info in manifest.conditions):
        return []
    answers = Tables(store).read("predictions").select(["condition", "id", "hint"])
    own = (answers.filter(pc.field("condition") == n) for n in range(len(manifest.conditions)))
    missing = Schema().missing
    return [
        [
            (sample, name, label)
            for sample, (name, label) in enumerate(
                zip(
                    rows["id"].to_pylist(),
                    missing.among_labels(rows["hint"]).to_pylist(),
                    strict=True,
                )
            )
            if label is not None
        ]
        for rows in own
    ]


def framed_as_before(backbone: Backbone, fingerprints: Sequence[str]) -> Backbone:
    """Format 2 could resize photos to a pixel more or less, and its sweeps go on with that size."""
    framing = backbone.spec.framing
    for nearby in framing.with_nearby_sizes() if framing and fingerprints else ():
        spec = backbone.spec.model_copy(update={"framing": nearby})
        candidate = Backbone(backbone.network, spec, backbone.projection)
        if candidate.fingerprint in fingerprints:
            return candidate
    return backbone


def warn_of_new_reading(source: Source, inputs: Sequence[Any], data: DataSection) -> None:
    """The sweep goes on as it began. Say so, if a new one would read the table differently."""
    try:
        request = Request(data.read_options, hints=data.hints_source, split=data.training_split)
        fresh = Selection.open(inputs, data, request)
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
