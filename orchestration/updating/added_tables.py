"""Brings an answer's tables in line with the rows that an update adds."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orchestration.revisions.answer import Answer, columns_like, rows_like
from orchestration.revisions.edited_tables import scores_of
from training.answer.added_rows import NewRows, leaf_features
from training.answer.cluster_profiles.features import feature_profile
from training.answer.cluster_profiles.samples import mapped_samples
from training.answer.cluster_profiles.words import count_profiles
from training.answer.parts import Parts
from training.answer.stored_leaves import StoredLeaves
from training.data.source import Source
from training.data.tables.vectors import VectorLayout


def added_predictions(answer: Answer, parts: Parts, rows: NewRows, source: Source) -> pa.Table:
    """The new rows are numbered on from the last."""
    assert parts.grouping is not None
    old, clusters = answer.tables["predictions"], np.array(parts.grouping.clusters)[rows.leaves]
    first = pc.max(old["row"]).as_py() + 1
    numbers = source.input_rows(rows.samples)
    if numbers[0] < first:
        numbers = first + (numbers if source.ids is None else np.arange(len(numbers)))
    columns = {
        "row": numbers,
        "id": pa.array(numbers).cast(pa.string())
        if source.ids is None
        else source.ids_at(rows.samples),
        "cluster": clusters,
        "label": list(map(parts.grouping.names.get, clusters.tolist())),
        "confidence": rows.confidence,
        "outlier": rows.is_outlier,
        "novelty": rows.novelty,
        "leaf": rows.leaves,
    }
    return columns_like(old, columns | {"split": ["train"] * len(numbers)}, old)


def with_profiles(
    stored: StoredLeaves, parts: Parts, rows: NewRows, source: Source
) -> StoredLeaves:
    """With the new rows counted."""
    assert parts.grouping is not None
    prepared, clusters = parts.preprocessing, np.array(parts.grouping.clusters)
    if not isinstance(prepared.layout, VectorLayout) or not prepared.scaling:
        return stored
    count, sizes = len(clusters), np.bincount(rows.leaves, minlength=len(clusters))
    new = [
        feature_profile(rows.points, rows.leaves, count, prepared.layout, prepared.scaling),
        *count_profiles(source, rows.samples, prepared, rows.leaves, count),
    ]
    pairs = zip(stored.profiles, new, strict=True)
    return replace(
        stored,
        profiles=[old.with_rows(own, sizes, clusters) for old, own in pairs],
        conditions=stored.conditions
        and stored.conditions.with_rows(rows.points, rows.leaves, count),
    )


def with_added_rows(answer: Answer, parts: Parts, stored: StoredLeaves, added: pa.Table) -> Answer:
    """`answer` is the old one. The result has no tree and no contents yet."""
    assert parts.grouping is not None
    old, predictions = answer.tables, pa.concat_tables([answer.tables["predictions"], added])
    revision = answer.revision.model_copy(
        update={"log": [], "level_moves": 0, "clusters": parts.grouping.columns}
    )
    answer = Answer(parts.to_bytes(), old | {"predictions": predictions}, stored, revision)
    sizes, before = np.bincount(answer.trained["cluster"]), old["clusters"].to_pylist()
    known = {row["cluster"]: row | {"is_new": False} for row in before}
    clusters = [
        known.get(number, {"cluster": number, "is_new": True}) | {"samples": sizes[number]}
        for number in np.flatnonzero(sizes).tolist()
    ]
    features = stored.features(np.array(parts.grouping.clusters))
    tables = {
        "clusters": rows_like(old["clusters"], clusters, added),
        "features": rows_like(old["features"], features, added),
        "samples": _mapped(answer, parts),
        **scores_of(answer),
    }
    return replace(answer, tables=answer.tables | tables)


def _mapped(answer: Answer, parts: Parts) -> pa.Table:
    """A new map, of the rows whose features are stored."""
    assert answer.leaves is not None
    assert answer.leaves.sample is not None
    sample = answer.leaves.sample
    own = answer.trained.take(sample.positions)
    clusters, confidence = own["cluster"].to_numpy(), own["confidence"].to_numpy()
    chosen, columns = mapped_samples(
        clusters, confidence, lambda n: leaf_features(parts, sample.points[n])
    )
    return columns_like(answer.tables["samples"], {"row": own["row"].take(chosen), **columns}, own)
