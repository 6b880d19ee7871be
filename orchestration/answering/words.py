"""Adds what embedded views say of each cluster. Only the driver holds the texts themselves."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orchestration.inputs.condition_input import ConditionInput
from results.tables.parquet import Row
from training.answer.cluster_profiles.words import telling_columns, word_presence
from training.data.embedding.views import content_in
from training.data.source import ArrayView

SHOWN_CHARACTERS = 300


def with_words(
    answer: dict[str, pa.Table], data: ConditionInput, shared: Row
) -> dict[str, pa.Table]:
    """Telling words or sparse columns go into `features`, and typical texts into `samples`."""
    source, embedded = data.source, data.preprocessing.embedded
    if source is None or not embedded:
        return answer
    trained = answer["predictions"].filter(pc.field("split") == "train")
    assignments = trained["cluster"].to_numpy()
    positions = np.searchsorted(source.rows, trained["row"])
    rows, texts = list[Row](), []
    first_position = data.preprocessing.layout.sample_shape[0]
    for each in embedded:
        content = content_in(source, each.origin)
        if isinstance(content, ArrayView):
            matrix, names = content.sparse[positions], _column_names(content)
        else:
            texts.append(content.take(positions).fill_null(""))
            matrix, names = word_presence(texts[-1])
        rows += telling_columns(matrix, names, assignments, first_position)
        first_position += len(names)
    features = answer["features"]
    added = pa.Table.from_pylist([row | shared for row in rows], features.schema)
    answer = answer | {"features": pa.concat_tables([features, added])}
    if not texts:
        return answer
    joined = reduce(lambda one, other: pc.binary_join_element_wise(one, other, " "), texts)
    return answer | {"samples": _with_texts(answer["samples"], trained["row"], joined)}


def _column_names(view: ArrayView) -> Sequence[str]:
    return view.feature_names or [f"{view.name}[{n}]" for n in range(view.width)]


def _with_texts(samples: pa.Table, rows: pa.ChunkedArray, texts: pa.ChunkedArray) -> pa.Table:
    own = texts.take(pc.index_in(samples["row"], rows.combine_chunks()))
    shown = pc.utf8_slice_codeunits(own, 0, SHOWN_CHARACTERS)
    column = pc.if_else(samples["example"].is_valid(), shown, None)
    return samples.set_column(samples.schema.get_field_index("text"), "text", column)
