"""Brings the prepared data within reach of the trials."""

from collections.abc import Sequence

import numpy as np
import ray

from orchestration.inputs import ConditionInput
from orchestration.progress import Watcher
from results import layout
from results.outages import Patience
from results.store import WORKERS_OUTAGE_SECONDS, Store
from training.data.disk_array import DiskArray


def shared(inputs: Sequence[ConditionInput]) -> list[ray.ObjectRef]:
    """Put each training set in shared memory once, however many conditions use it."""
    datasets = [item.train.dataset for item in inputs]
    distinct = {id(dataset): dataset for dataset in datasets}
    references = {key: ray.put(dataset) for key, dataset in distinct.items()}
    return [references[id(dataset)] for dataset in datasets]


def shared_bytes(inputs: Sequence[ConditionInput]) -> int:
    """How much of the object store `shared` fills."""
    training = [item.train.dataset for item in inputs]
    datasets = [*training, *(d.validation for d in training if d.validation is not None)]
    arrays = {id(a): a for d in datasets for a in vars(d).values() if isinstance(a, np.ndarray)}
    return sum(array.nbytes for array in arrays.values())


def publish_streamed(inputs: Sequence[ConditionInput], store: Store, watcher: Watcher) -> None:
    """Copy samples that are on this machine's disk to the store, for other nodes to fetch."""
    for split in (split for item in inputs for split in (item.train, *item.held_out.values())):
        if isinstance(samples := split.dataset.x, DiskArray):
            folder = f"{layout.STREAMED}/{split.fingerprint}"
            present = store.sizes(folder)
            for number, file in enumerate(samples.files):
                watcher.working("Uploading the decoded images", number, len(samples.files))
                if present.get(f"{folder}/{file.name}") != file.stat().st_size:
                    store.upload(f"{folder}/{file.name}", file)
            samples.origin = store.location_of(folder)
            samples.patience = Patience(WORKERS_OUTAGE_SECONDS)
