"""For `check`: refuses what `run` would, as far as that can be told here and in a moment."""

from dataclasses import replace

from orchestration.inputs.encoders import WantedEncoders
from orchestration.inputs.held_out import InMemory
from orchestration.inputs.hints import given_hints
from orchestration.inputs.loader import load_inputs
from orchestration.inputs.needs import check_methods_suit, deciding_variants
from orchestration.inputs.opening import open_training_data
from orchestration.inputs.structured import request_of
from search_spaces.sweep import Condition, Sweep
from training.core.files import exists, expanded
from training.data.embedding.views import has_text

MAX_PREPARED_VALUES = 2_000_000


def check_sweep(sweep: Sweep) -> None:
    """Data on this machine is opened. A small table or array is prepared as for a run."""
    is_small: dict[str, bool] = {}
    for condition in sweep.conditions:
        check_methods_suit(condition)
        if not condition.task.structure:
            WantedEncoders.of([settings for _, settings in deciding_variants(condition)])
        if (key := condition.data.model_dump_json()) not in is_small:
            is_small[key] = _check_data(condition)
    small = [each for each in sweep.conditions if is_small[each.data.model_dump_json()]]
    load_inputs(replace(sweep, conditions=small), InMemory())


def _check_data(condition: Condition) -> bool:
    """Return whether it is quick to prepare."""
    data, task = condition.data, condition.task
    named = [*data.all_paths, *filter(None, [data.labels, data.hints])]
    is_here = all(exists(expanded(p)) for p in data.all_paths) and not any(
        "://" in n for n in named
    )
    if task.structure:
        request = request_of(data, task)
        if is_here:
            task.structure.read(request)
        return False
    if not is_here:
        return False
    source = open_training_data(data.path, data).whole
    given_hints(source, data)
    width = len(source.columns) + sum(getattr(view, "width", 0) for view in source.views)
    return not source.images and not has_text(source) and source.count * width < MAX_PREPARED_VALUES
