"""`consweep update`: adds rows to a stored clustering."""

import os
from collections.abc import Mapping
from typing import Any

from consweep._errors import one_input_error
from consweep._outputs import check_is_outside_sweeps
from consweep._progress import progress_display
from consweep._result import Result
from orchestration.updating.driver import update_sweep
from results.storage.store import Store


def update(
    stored: str | os.PathLike[str],
    data: Any,
    *,
    out: str | os.PathLike[str],
    condition: int | str | None = None,
    options: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Result:
    """Write a copy of the sweep in `stored` that has further rows, and return it.

    Old rows keep their clusters, numbers, names, hints and edits. A new row joins a cluster, forms
    a new one with others, or is an outlier.

    Args:
        stored: A clustering's folder, URI or Result. It is not changed.
        data: New rows, or the whole grown data, in any form that `run` takes.
        out: A folder or URI that is empty.
        condition: Which cell of a grid, by number or as "key=value,...".
        options: Keys under `data` that change how it is read, such as `delimiter`.
        progress: Whether to show progress on standard error.
    """
    with one_input_error(), progress_display(progress) as callback:
        old, new = Store(stored), Store(out)
        check_is_outside_sweeps(os.fspath(out), [old])
        update_sweep(old, condition, data, options or {}, new, callback)
    return Result(out)
