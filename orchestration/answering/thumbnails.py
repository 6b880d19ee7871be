"""Adds thumbnails to a condition's examples. Only the driver can reach the image files."""

from dataclasses import replace

import numpy as np

from orchestration.inputs.condition_input import ConditionInput
from orchestration.progress import ProgressCallback
from orchestration.revisions.answer import Answer, with_columns
from training.answer.cluster_profiles.thumbnails import thumbnail, thumbnails_from
from training.core.errors import InputError
from training.data.images.layout import ImageLayout


def with_thumbnails(answer: Answer, data: ConditionInput, callback: ProgressCallback) -> Answer:
    layout, samples = data.preprocessing.layout, answer.tables["samples"]
    if not isinstance(layout, ImageLayout) or samples["thumbnail"].null_count < len(samples):
        return answer
    rows = answer.shown_rows
    if data.source is None:
        positions = np.flatnonzero(np.isin(data.train.rows, rows))
        found = {data.train.rows[n]: thumbnail(data.train.dataset.x[n]) for n in positions}
    else:
        try:
            found = thumbnails_from(data.source, layout, rows)
        except (OSError, InputError) as error:  # Files can go during a long search.
            callback.note(f"The report will have no thumbnails: {error}")
            return answer
    samples = with_columns(samples, thumbnail=list(map(found.get, samples["row"].to_pylist())))
    return replace(answer, tables=answer.tables | {"samples": samples})
