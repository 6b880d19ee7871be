"""A checked sweep, with its grid laid out as conditions."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from torch import nn

from search_spaces.defaults import Defaults
from search_spaces.distributions import meets
from search_spaces.documents import Document
from search_spaces.objective_list import first_objective, further_scores
from search_spaces.schema import DataSection, SweepFile
from search_spaces.section import (
    checked_setting,
    fields_of,
    unknown,
    validated,
)
from search_spaces.space import IMBALANCE_KEYS, Space, check_fits_a_column
from training.answer.task import Task
from training.core.errors import InputError, listing
from training.core.plugins import Plugins, is_reference, load_plugin
from training.registry import TASKS, task_of
from training.selection.objectives import OBJECTIVES, Objective

MAX_CONDITIONS = 1000
ASK_FOR_CLUSTERS = "Say how many clusters to find in your data, with --clusters K or data.clusters."
SIZES_NEED_VALIDITY = "data.sizes: only the objective `validity` uses it. Set that too."
_DATA_KEYS: dict[str, type] = {"clusters": int, **IMBALANCE_KEYS}
_GRID_KEYS: dict[str, type] = {"method": str, "seed": int, "data": str, **_DATA_KEYS}


@dataclass(frozen=True)
class Condition:
    """One cell of the grid. It has its own study, winner and ensemble."""

    number: int
    grid: dict[str, Any]
    data: DataSection
    seed: int
    spaces: dict[str, Space]
    """The methods that compete."""

    task: Task
    objective: Objective | None
    """None for `auto`, which depends on the data."""

    labelled_objective: Objective | None
    """What ranks the trials if the data has labels. With None, labels only add scores."""

    trials: int


@dataclass(frozen=True)
class Sweep:
    """A sweep file that has been checked, with its grid expanded and its plug-ins loaded."""

    name: str
    file: SweepFile
    spaces: dict[str, Space]
    conditions: list[Condition]
    plugins: Plugins
    defaults: Defaults

    @classmethod
    def checked(cls, name: str, document: Document, defaults: Defaults) -> "Sweep":
        file = validated(SweepFile, defaults.filled_in(document))
        objective = first_objective(file)
        spaces = {key: Space.checked(key, part, defaults) for key, part in file.methods.items()}
        if (count := math.prod(map(len, file.grid.values()))) > MAX_CONDITIONS:
            raise InputError(f"grid: it has {count:,} cells; the limit is {MAX_CONDITIONS:,}.")
        axes = {key: _checked_axis(key, values, file, spaces) for key, values in file.grid.items()}
        cells = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
        entries = [(cell, own) for cell in cells if (own := _entries_of(cell, file, spaces))]
        for key in (key for key, section in file.methods.items() if section.when):
            if not any(key in own for _, own in entries):
                raise InputError(f"methods.{key}.when: no cell of the grid has these values.")
        conditions = [
            _condition(number, cell, file, own, objective, defaults)
            for number, (cell, own) in enumerate(entries)
        ]
        if file.ensemble.spread:
            _check_only_seeds_vary(file, conditions)
        used = defaults.used_by(name, [space.implementation for space in spaces.values()])
        plugins = _plugins(spaces, conditions, file.objectives)
        sweep = cls(name, file, spaces, conditions, plugins, used)
        _ = sweep.grid_types, sweep.parameter_types  # Each must fit one column of the tables.
        further_scores(file)  # Each must exist.
        return sweep

    @property
    def grid_types(self) -> dict[str, type]:
        return {key: _GRID_KEYS.get(key) or self._type_of(key) for key in self.file.grid}

    @property
    def parameter_types(self) -> dict[str, type]:
        """The searched settings, in the file's order."""
        names = [name for section in self.file.methods.values() for name in section.search]
        return {name: self._type_of(name) for name in names if name not in self.file.grid}

    def resolved_document(self) -> dict[str, Any]:
        """The sweep file with every default written out. It can be run as it is."""
        document = self.file.model_dump(mode="json")
        for name, section in self.file.methods.items():
            space = self.spaces[name]
            defaults = {key: space.defaults[key] for key in fields_of(space.method_class.Settings)}
            varied = {*section.search, *self.file.grid}
            document["methods"][name] = {
                **section.model_dump(exclude={"settings", "search", "first"}, exclude_none=True),
                **({"first": section.first} if section.first else {}),
                "settings": {k: v for k, v in defaults.items() if k not in varied}
                | section.settings,
                "search": section.model_dump(exclude_defaults=True).get("search", {}),
            }
        return document

    def _type_of(self, setting: str) -> type:
        owners = _owners(setting, self.spaces)
        varying = [space for space in owners if setting in {*space.search, *self.file.grid}]
        types = {space.type_of(setting, self.file.grid.get(setting, ())) for space in varying}
        if len(types) > 1 and types != {int, float}:
            raise InputError(f"methods: '{setting}' varies, but is of different kinds in them.")
        return float if float in types else types.pop()


def _owners(setting: str, spaces: Mapping[str, Space]) -> list[Space]:
    return [space for space in spaces.values() if space.has(setting)]


def _checked_axis(
    key: str, values: list[Any], file: SweepFile, spaces: Mapping[str, Space]
) -> list[Any]:
    if key not in _GRID_KEYS and not _owners(key, spaces):
        settings = {name: 0 for s in spaces.values() for name in fields_of(s.settings_class)}
        raise InputError(unknown(f"grid.{key}", "key", key, [*_GRID_KEYS, *settings]))
    for position, value in enumerate(values):
        if value in values[:position]:
            raise InputError(f"grid.{key}: {value!r} is listed twice.")
        if key == "method" and value not in list(spaces):
            raise InputError(unknown("grid.method", "method", value, spaces))
        if key == "seed":
            validated(SweepFile, {**dict(file), "seed": value}, "grid")
        owners = _owners(key, spaces)
        for space in [space for space in owners if space.takes(key, value)] or owners:
            checked_setting(space.settings_class, key, value, "grid")
            check_fits_a_column(f"grid.{key}", value)
        if key == "clusters" and isinstance(value, str):
            raise InputError(f"grid.clusters: {value!r} is not a number. A range goes under data.")
        if key in _DATA_KEYS:
            validated(DataSection, {**dict(file.data), key: value}, "grid")
    return values


def _entries_of(
    cell: dict[str, Any], file: SweepFile, spaces: Mapping[str, Space]
) -> dict[str, Space]:
    """Those that run in this cell. A cell that has none is left out."""
    own = {}
    for name in [cell["method"]] if "method" in cell else spaces:
        when = file.methods[name].when or {}
        if lacking := [key for key in when if key not in cell]:
            raise InputError(f"methods.{name}.when: '{lacking[0]}' is not a key of the grid.")
        if meets(when, cell):
            own[name] = spaces[name]
    return own


def _condition(
    number: int,
    cell: dict[str, Any],
    file: SweepFile,
    spaces: Mapping[str, Space],
    objective: Objective | None,
    defaults: Defaults,
) -> Condition:
    changes = cell.get("data", {})
    changes = changes if isinstance(changes, dict) else {"path": changes}
    changes = changes | {key: cell[key] for key in _DATA_KEYS if key in cell}
    data = validated(DataSection, {**dict(file.data), **changes}, "grid.data")
    methods = list(spaces)
    own = {method: spaces[method].fixing(cell) for method in methods}
    for space in own.values():
        space.check_some_trial_is_valid()
    shown = {**cell, "data": " ".join(data.path)} if "data" in cell else cell
    task = _shared_task(own)
    labelled = objective or OBJECTIVES.get(defaults.objectives.get(task.name, ""))
    if objective and objective.task != (None if task.has_assignments else task.name):
        if objective.task:
            raise InputError(
                f"objective: '{objective.name}' is for a {TASKS[objective.task].product}."
            )
        raise InputError(
            f"objective: '{objective.name}' cannot rank a {task.product}. Use "
            f"{listing(task.own_scores)} or auto."
        )
    if labelled and not labelled.needs_labels:
        if task.trains_on_labels:
            raise InputError(
                f"objective: {methods[0]} trains on labels, so '{labelled.name}', which is for "
                f"label-free runs, cannot rank it. Use {task.labelled_objective}."
            )
        labelled = None
    if data.clusters is None and labelled is None and not (objective and objective.picks_clusters):
        raise InputError(ASK_FOR_CLUSTERS)
    if data.sizes != "unknown" and objective and not objective.takes_sizes:
        raise InputError(SIZES_NEED_VALIDITY)
    seed = cell.get("seed", file.seed)
    trials = max_trials(file.budget.trials, own.values())
    return Condition(number, shown, data, seed, own, task, objective, labelled, trials)


def _check_only_seeds_vary(file: SweepFile, conditions: list[Condition]) -> None:
    varies = any(len(c.spaces) > 1 or any(s.search for s in c.spaces.values()) for c in conditions)
    if varies or file.pruning or file.repeats:
        raise InputError(
            "ensemble.spread: it is for trials that differ only in their seeds, so one method with "
            "no search, `pruning: false` and no repeats."
        )


def _shared_task(spaces: Mapping[str, Space]) -> Task:
    """Label-free methods of different tasks can all be compared by their clusters."""
    tasks = {task_of(space.method_class): name for name, space in spaces.items()}
    supervised = next((task for task in tasks if task.trains_on_labels), None)
    if len(tasks) > 1 and supervised:
        other = next(name for task, name in tasks.items() if task is not supervised)
        both = all(task.trains_on_labels for task in tasks)
        how = (
            f"and {other} have different tasks"
            if both
            else f"trains on labels and {other} does not"
        )
        raise InputError(
            f"methods: {tasks[supervised]} {how}, so they cannot compete or vote together. "
            "Compare them with `grid: {method: [...]}`."
        )
    return next(iter(tasks)) if len(tasks) == 1 else TASKS["cluster"]


def max_trials(budget: int, spaces: Iterable[Space]) -> int:
    """An entry with no quota takes whatever the others leave of the budget."""
    return min(budget, sum(space.quota or budget for space in spaces))


def _plugins(
    spaces: Mapping[str, Space], conditions: list[Condition], objectives: list[str]
) -> Plugins:
    used = [space for condition in conditions for space in condition.spaces.values()]
    encoders = sorted({name for s in used for name in s.values_of("encoder") if is_reference(name)})
    for reference in encoders:
        load_plugin(reference, nn.Module)
    methods = sorted({space.implementation for space in spaces.values()})
    return Plugins.of([*filter(is_reference, [*methods, *objectives]), *encoders])
