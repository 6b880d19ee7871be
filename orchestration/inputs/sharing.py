"""Brings the prepared data within reach of the trials."""

from collections.abc import Sequence

import numpy as np

from orchestration.inputs.condition_input import ConditionInput
from orchestration.progress import ProgressCallback
from results.storage import layout
from results.storage.outages import RetryPolicy
from results.storage.store import WORKERS_OUTAGE_SECONDS, Store
from training.core.disk_array import DiskArray


def shared_bytes(inputs: Sequence[ConditionInput]) -> int:
    """How much of Ray's object store the training sets fill."""
    training = [item.train.dataset for item in inputs]
    datasets = [*training, *(d.validation for d in training if d.validation is not None)]
    arrays = {id(a): a for d in datasets for a in vars(d).values() if isinstance(a, np.ndarray)}
    return sum(array.nbytes for array in arrays.values())


def publish_streamed(
    inputs: Sequence[ConditionInput], store: Store, callback: ProgressCallback
) -> None:
    """Copy samples that are on this machine's disk to the store, for other nodes to fetch."""
    for split in (split for item in inputs for split in (item.train, *item.held_out.values())):
        if isinstance(samples := split.dataset.x, DiskArray):
            folder = f"{layout.STREAMED}/{split.fingerprint}"
            present = store.sizes(folder)
            for number, file in enumerate(samples.files):
                callback.working("Uploading the decoded images", number, len(samples.files))
                if present.get(f"{folder}/{file.name}") != file.stat().st_size:
                    store.upload(f"{folder}/{file.name}", file)
            samples.origin = store.location_of(folder)
            samples.retry = RetryPolicy(WORKERS_OUTAGE_SECONDS)
