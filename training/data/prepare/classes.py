"""Numbers the classes, in the same way for every split."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.core.dataset import UNLABELLED
from training.data.names import natural_order
from training.data.tables.cells import one_spelling


def class_names(labels: pa.ChunkedArray | None, known: Sequence[str] = ()) -> tuple[str, ...]:
    """Return `known`, and then the other classes by name, with 2 before 10."""
    if labels is None:
        return tuple(known)
    present = pa.chunked_array([pc.unique(labels).drop_null()])
    taken = set(spelt_alike(known))
    new = dict(zip(one_spelling(present).to_pylist(), present.to_pylist(), strict=True))
    return (*known, *sorted((new[key] for key in new if key not in taken), key=natural_order))


def class_numbers(labels: pa.ChunkedArray, names: Sequence[str]) -> np.ndarray:
    """Each label's position in `names`. A label that is not there counts as none."""
    numbers = pc.index_in(one_spelling(labels), pa.array(spelt_alike(names), pa.string()))
    return numbers.fill_null(UNLABELLED).to_numpy()


def class_sizes(numbers: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(numbers[numbers != UNLABELLED], minlength=classes)


def spelt_alike(names: Sequence[str]) -> list[str]:
    return one_spelling(pa.chunked_array([list(names)], pa.string())).to_pylist()
