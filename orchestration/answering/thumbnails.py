"""Adds thumbnails to a condition's examples. Only the driver can reach the image files."""

import numpy as np
import pyarrow as pa

from orchestration.inputs.condition_input import ConditionInput
from orchestration.progress import ProgressCallback
from training.answer.cluster_profiles.thumbnails import thumbnail, thumbnails_from
from training.core.errors import InputError
from training.data.images.layout import ImageLayout


def with_thumbnails(
    samples: pa.Table, data: ConditionInput, callback: ProgressCallback
) -> pa.Table:
    layout = data.preprocessing.layout
    if not isinstance(layout, ImageLayout) or samples["thumbnail"].null_count < len(samples):
        return samples
    rows = samples.filter(samples["example"].is_valid())["row"].to_pylist()
    if data.source is None:
        positions = np.flatnonzero(np.isin(data.train.rows, rows))
        found = {data.train.rows[n]: thumbnail(data.train.dataset.x[n]) for n in positions}
    else:
        try:
            found = thumbnails_from(data.source, layout, rows)
        except (OSError, InputError) as error:  # Files can go during a long search.
            callback.note(f"The report will have no thumbnails: {error}")
            return samples
    column = pa.array(map(found.get, samples["row"].to_pylist()), pa.binary())
    return samples.set_column(samples.schema.get_field_index("thumbnail"), "thumbnail", column)
