"""A sweep from start to end: data, trials, ensemble, report."""

import contextlib
import os
from collections.abc import Callable

from orchestration.answering.conditions import new_answers
from orchestration.environment import silenced
from orchestration.execution.selection import open_executor
from orchestration.inputs.held_out import InMemory
from orchestration.inputs.loader import read_inputs, with_graphs
from orchestration.output import Output
from orchestration.progress import ProgressCallback
from orchestration.revisions.publishing import publish_answers
from orchestration.search.copies import copy_trials
from orchestration.search.scheduler import Scheduler
from orchestration.search.trial_log import TrialLog
from orchestration.stored_sweep import check_data_is_at_hand
from orchestration.tracking.feed import tracking
from orchestration.updating.hints import apply_hints
from results.storage import layout
from results.storage.manifest import Status
from results.storage.store import Store
from results.tables.overview import condition_name, failure_reasons
from search_spaces.defaults import Defaults
from search_spaces.sweep import Condition, Sweep
from training.core.errors import SweepFailed

LoadSweep = Callable[[Defaults | None], Sweep]
"""Takes the defaults of the stored sweep, if one is resumed."""


def run_sweep(
    load_sweep: LoadSweep,
    given: InMemory,
    out: str | os.PathLike[str] | None,
    address: str | None,
    callback: ProgressCallback,
) -> Store:
    """Run a sweep, or what is left of it, and return where it is."""
    with silenced("optuna"), contextlib.closing(Output(out)) as output:
        sweep = output.sweep_to_run(load_sweep)
        if output.stored and any(info.updates for info in output.stored.conditions):
            assert out is not None
            return apply_hints(Store(out), sweep, given, callback)
        check_data_is_at_hand(sweep, given)
        with open_executor(address, sweep, callback) as executor:
            inputs = read_inputs(sweep, given, output.known(sweep), executor.features, callback)
            store = output.claim(sweep, inputs)
            executor.check_store(store)
            inputs, trial_log = output.establish(sweep, inputs, callback)

            scheduler = Scheduler(sweep, inputs, trial_log, callback.note)
            with tracking(sweep.file.track, sweep.name, trial_log, callback):
                if scheduler.has_trials_to_start:
                    Status.mark_unfinished(store)
                    inputs = with_graphs(inputs, callback)
                    executor.run_trials(scheduler, inputs, store, output.check_lease)
                output.check_lease()
                copy_trials(sweep, trial_log)
            output.check_lease()
            answers = new_answers(sweep, inputs, trial_log, executor.run_ensemble, callback)
        _tidy_up(trial_log)
        callback.working("Writing the report")
        unanswered = [each for each in sweep.conditions if not trial_log.winner(each.number)]
        hints, manifest = [item.kept_hints for item in inputs], trial_log.manifest
        publish_answers(store, manifest, hints, answers, "failed" if unanswered else "finished")
    if unanswered:
        where = f"The trials are recorded in {store.location}; {layout.REPORT} there has more."
        raise SweepFailed("\n".join([*(_why_unanswered(c, trial_log) for c in unanswered), where]))
    return store


def _why_unanswered(condition: Condition, trial_log: TrialLog) -> str:
    rows = trial_log.rows_of(condition.number)
    reasons = failure_reasons(rows)
    if collapsed := sum(bool(row["collapsed"]) for row in rows):
        reasons.append(f"{collapsed} {condition.task.collapse_advice}")
    name = condition_name(condition.number, condition.grid)
    return "\n  ".join([f"No trial of {name} gave a usable answer. Of {len(rows)}:", *reasons])


def _tidy_up(trial_log: TrialLog) -> None:
    trial_log.merge_tables()
    for folder in (layout.RUNNING, layout.CHECKPOINTS, layout.STREAMED):
        trial_log.store.delete_own_files(folder)
