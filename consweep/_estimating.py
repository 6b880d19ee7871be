"""What a sweep will cost, for Python and for the command line."""

import os
from collections.abc import Mapping
from typing import Any

from consweep._errors import one_input_error
from consweep._progress import progress_display
from consweep._running import named_overrides, sorted_inputs
from orchestration.estimating.estimate import Estimate, estimate_sweep
from orchestration.inputs.held_out import InMemory
from orchestration.launching.cluster_file import ClusterFile
from search_spaces.loading import SweepSource, load_sweep


def estimate(
    sweep: SweepSource,
    *,
    data: Any = None,
    labels: Any = None,
    clusters: int | str | None = None,
    trials: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    cluster: str | os.PathLike[str] | None = None,
    prices: Mapping[str, float] | None = None,
    progress: bool = True,
) -> Estimate:
    """Read the data and time a few steps, to tell what `run` or `submit` would take.

    `cluster` is a file for `ray up`, and `prices` has dollars an hour by the type of machine.
    The other arguments are those of `run`. No sweep is written, and Ray is not started.
    """
    locations, objects = sorted_inputs(data, labels, None, None)
    changes = named_overrides(clusters, trials, None, None, None, None)
    with one_input_error(), progress_display(progress) as callback:
        loaded = load_sweep(sweep, {**locations, **changes, **(overrides or {})})
        machines = None if cluster is None else ClusterFile.read(os.fspath(cluster))
        return estimate_sweep(loaded, InMemory(**objects), machines, prices or {}, callback)
