"""Describes a sweep and its data, in the manifest and the tables."""

import platform
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from orchestration.inputs.condition_input import ConditionInput
from orchestration.inputs.identity import identity_of
from orchestration.search.trial_log import TrialLog
from results.storage.manifest import (
    ConditionInfo,
    Manifest,
    TaskInfo,
)
from search_spaces.objective_list import further_directions
from search_spaces.sweep import Condition, Sweep

_RECORDED_PACKAGES = ("consweep", "torch", "ray", "optuna", "pyarrow", "scikit-learn")


def manifest_of(sweep: Sweep, inputs: Sequence[ConditionInput]) -> Manifest:
    packages = {package: version(package) for package in _RECORDED_PACKAGES}
    return Manifest(
        name=sweep.name,
        versions={"python": platform.python_version(), **packages},
        identity=identity_of(sweep, inputs),
        defaults=sweep.defaults.model_dump(mode="json"),
        conditions=[
            ConditionInfo(
                grid=condition.grid,
                objective=item.objective.name,
                further_objectives=further_directions(sweep.file),
                labels_choose=item.objective.needs_labels,
                hints=len(item.hints.rows) if item.hints else 0,
                is_calibrated=item.objective.is_calibrated,
                ensemble_note=item.objective.ensemble_note,
                task=TaskInfo.model_validate(condition.task, from_attributes=True),
                clusters=item.clusters,
                samples=len(item.train.dataset),
                repeats=sweep.file.repeats,
                data_kind=item.train.dataset.kind,
                has_spread=sweep.file.ensemble.spread,
                source=source_of(condition),
                data_schema=item.preprocessing.schema.model_dump(mode="json"),
                data=item.description.sentences(),
                cautions=item.description.cautions,
            )
            for condition, item in zip(sweep.conditions, inputs, strict=True)
        ],
        trials_per_condition=sweep.file.budget.trials,
        limits={name: space.limits for name, space in sweep.spaces.items()},
    )


def source_of(condition: Condition) -> str:
    return " ".join(Path(path).name or path for path in condition.data.path)


def record_inputs(inputs: Sequence[ConditionInput], trial_log: TrialLog) -> None:
    tables, skipped, evidence = trial_log.tables, [], []
    for number, item in enumerate(inputs):
        shared = trial_log.shared_columns(number)
        for name, split in {"train": item.train, **item.held_out}.items():
            skipped.append(tables.from_columns("skipped", split.skipped, shared | {"split": name}))
        for each in item.evidence:
            evidence.append({**shared, **asdict(each), "chosen": each.clusters == item.clusters})
    tables.replace("skipped", skipped)
    tables.replace("evidence", [tables.from_rows("evidence", evidence)])
