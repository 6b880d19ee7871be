"""Adds what embedded views say of each cluster. Only the driver holds the texts themselves."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orchestration.inputs.condition_input import ConditionInput
from orchestration.revisions.answer import Answer, with_columns
from results.tables.parquet import Row
from training.answer.cluster_profiles.words import count_profile, word_presence
from training.answer.model_file import grouping_of
from training.data.embedding.views import content_in
from training.data.source import ArrayView

SHOWN_CHARACTERS = 300


def with_words(answer: Answer, data: ConditionInput, shared: Row) -> Answer:
    """Telling words or sparse columns go into `features`, and typical texts into `samples`."""
    source, embedded, stored = data.source, data.preprocessing.embedded, answer.leaves
    if source is None or not embedded or stored is None:
        return answer
    trained, clusters = answer.trained, np.array(grouping_of(answer.model).clusters)
    leaves = pc.coalesce(trained["leaf"], trained["cluster"]).to_numpy()
    positions = np.searchsorted(source.rows, trained["row"])
    profiles, texts = list(stored.profiles), []
    first_position = data.preprocessing.layout.sample_shape[0]
    for each in embedded:
        content = content_in(source, each.origin)
        if isinstance(content, ArrayView):
            matrix, names = content.sparse[positions], _column_names(content)
        else:
            texts.append(content.take(positions).fill_null(""))
            matrix, names = word_presence(texts[-1])
        profile = count_profile(matrix, names, leaves, len(clusters), first_position)
        profiles.append(profile.pruned(stored.leaves.sizes, clusters))
        first_position += len(names)
    stored = replace(stored, profiles=profiles)
    rows = [row | shared for row in stored.features(clusters)]
    tables = {"features": pa.Table.from_pylist(rows, answer.tables["features"].schema)}
    if texts:
        joined = reduce(lambda one, other: pc.binary_join_element_wise(one, other, " "), texts)
        tables["samples"] = _with_texts(answer, joined)
    return replace(answer, tables=answer.tables | tables, leaves=stored)


def _column_names(view: ArrayView) -> Sequence[str]:
    return view.feature_names or [f"{view.name}[{n}]" for n in range(view.width)]


def _with_texts(answer: Answer, texts: pa.ChunkedArray) -> pa.Table:
    samples = answer.tables["samples"]
    own = texts.take(pc.index_in(samples["row"], answer.trained["row"].combine_chunks()))
    shown = pc.utf8_slice_codeunits(own, 0, SHOWN_CHARACTERS)
    is_shown = np.isin(samples["row"], answer.shown_rows)
    return with_columns(samples, text=pc.if_else(is_shown, shown, None))
