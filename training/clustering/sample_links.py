"""Links every row of large data to a row of a sample, so that trials need assign only those."""

import numpy as np

from training.core.dataset import Dataset
from training.core.neighbours.approximate import approximate_nearest

ROWS_AT_ONCE = 100_000


def links_to_sample(dataset: Dataset, sample: np.ndarray) -> np.ndarray:
    """For each row, the position in `sample` of a row that is few edges of the graph away."""
    key = ("links", len(sample))
    if key not in dataset.derived:
        dataset.derived[key] = _links(dataset, sample)
    return dataset.derived[key]


def _links(dataset: Dataset, sample: np.ndarray) -> np.ndarray:
    assert dataset.neighbours is not None
    links = np.full(len(dataset), -1, np.int32)
    links[sample] = np.arange(len(sample))
    waiting, before = np.flatnonzero(links < 0), len(dataset)
    while 0 < len(waiting) < before:
        around = links[dataset.neighbours[waiting]]
        links[waiting] = around[np.arange(len(waiting)), (around >= 0).argmax(axis=1)]
        waiting, before = waiting[links[waiting] < 0], len(waiting)
    if len(waiting):  # No path leads out of an island, such as one of identical rows.
        nearest = approximate_nearest(_flat(dataset, sample))
        for rows in np.split(waiting, range(ROWS_AT_ONCE, len(waiting), ROWS_AT_ONCE)):
            links[rows] = nearest(_flat(dataset, rows))
    return links


def _flat(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    return dataset.x[rows].reshape(len(rows), -1).astype(np.float32)
