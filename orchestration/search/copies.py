"""Gives a cell of a grid the trials of an earlier cell from which it cannot differ."""

import json

import pyarrow as pa

from orchestration.search.trial_log import TrialLog
from results.storage import layout
from results.storage.manifest import Status
from results.tables.parquet import Row, trial_file
from search_spaces.sweep import Sweep
from search_spaces.twins import originals


def copying_conditions(sweep: Sweep, trial_log: TrialLog) -> dict[int, int]:
    """Each one's original. A condition that has begun trials of its own goes on by itself."""
    return {
        number: original
        for number, original in originals(sweep.conditions).items()
        if not trial_log.specs_of(number)
        if all(row["copy_of"] is not None for row in trial_log.rows_of(number))
    }


def copy_trials(sweep: Sweep, trial_log: TrialLog) -> None:
    """A copy's row is written last, so after a kill the same call makes what is lacking."""
    for number, original in copying_conditions(sweep, trial_log).items():
        copies = {row["copy_of"]: row["trial"] for row in trial_log.rows_of(number)}
        for row in sorted(trial_log.rows_of(original), key=lambda row: row["trial"]):
            if row["trial"] in copies:
                continue
            Status.mark_unfinished(trial_log.store)
            copies[row["trial"]] = trial_log.next_trial
            place = trial_log.shared_columns(number) | {"trial": trial_log.next_trial}
            _copy_files(trial_log, row["trial"], place)
            fixed = sweep.conditions[number].spaces[row["method"]].fixed
            settings = {name: fixed.get(name, v) for name, v in json.loads(row["settings"]).items()}
            own = {"copy_of": row["trial"], "repeat_of": copies.get(row["repeat_of"])}
            spent = {"device_seconds": 0.0, "settings": json.dumps(settings)}
            trial_log.record(row | place | own | spent)
    trial_log.flush()


def _copy_files(trial_log: TrialLog, trial: int, place: Row) -> None:
    store, tables = trial_log.store, trial_log.tables
    if store.exists(weights := layout.weights_file(trial)):
        store.write(layout.weights_file(place["trial"]), store.read(weights))
    found = {"epochs": tables.read("epochs", [trial])}
    if store.exists(f"assignments/{trial_file(trial)}"):
        found["assignments"] = tables.read_trial("assignments", trial)
    for table, rows in found.items():
        for name, value in place.items():
            field = rows.schema.field(name)
            column = pa.repeat(pa.scalar(value, field.type), len(rows))
            rows = rows.set_column(rows.schema.get_field_index(name), field, column)
        tables.write_trial(table, place["trial"], rows)
