"""Tells which axis of an array holds the samples, and which the channels."""

import numpy as np

from training.core.errors import InputError, listing
from training.data.options import ReadOptions
from training.data.readers.array_files import Arrays
from training.data.source import Request, Source


def with_samples_first(
    source: Source, data: Arrays, label_count: int | None, request: Request
) -> Arrays:
    """MATLAB users store samples along the first axis or the last."""
    is_told = request.options.samples == "columns"
    matrices = {key: array for key, array in data.items() if array.ndim == 2}
    # Where just one side is as long as a view of the training data, the other is the samples.
    fitting = {key: [side in request.widths for side in m.shape] for key, m in matrices.items()}
    if all(first != second for first, second in fitting.values()):
        turned = [key for key, (first, _) in fitting.items() if first]
    else:
        turned = list(matrices) if is_told else _turned_matrices(source, matrices, label_count)
    turned += [
        key
        for key, array in data.items()
        if array.ndim > 2 and (is_told or _are_images_last(array.shape, label_count))
    ]
    if turned:
        source.notes.append(f"{source.name}: samples are the last axis of {listing(turned)}.")
    return {key: _last_first(array) if key in turned else array for key, array in data.items()}


def _last_first(array: np.ndarray) -> np.ndarray:
    return array.T if array.ndim == 2 else np.moveaxis(array, -1, 0)


def _turned_matrices(source: Source, matrices: Arrays, label_count: int | None) -> list[str]:
    """The labels' length tells, or the side that all views share."""
    shared = set.intersection(*(set(array.shape) for array in matrices.values()))
    count = label_count if label_count in shared else next(iter(matrices.values())).shape[0]
    if len(shared) == 1:
        count = shared.pop()
    elif shared and label_count not in shared:
        source.notes.append(
            f"{source.name}: rows are taken as samples; if columns are, set data.samples."
        )
    return [key for key, array in matrices.items() if array.shape[0] != count == array.shape[1]]


def _are_images_last(shape: tuple[int, ...], label_count: int | None) -> bool:
    if label_count in (shape[0], shape[-1]):
        return shape[0] != label_count
    return shape[0] == shape[1] != shape[2]


def has_channels_first(name: str, shape: tuple[int, ...], options: ReadOptions) -> bool:
    if len(shape) == 3:
        if shape[2] == 3 < shape[1] and options.kind == "auto":
            raise InputError(
                f"{name}: the shape {shape} looks like one colour image. Images have the samples "
                f"first, as in {(1, *shape)}. If these are images 3 px wide, set data.kind=images."
            )
        return False
    _, first, middle, last = shape
    if options.channels != "auto":
        return options.channels == "first"
    if first == last:
        raise InputError(
            f"{name}: in the shape {shape} the channels could be first or last. "
            "Say which with --set data.channels=first or last."
        )
    is_colour = [side in (1, 3) for side in (first, last)]
    if is_colour[0] != is_colour[1]:
        return is_colour[0]
    return middle == last or (middle != first and first < last)
