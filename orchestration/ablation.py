"""An ablation: winners retrained under each combination of some settings' values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from orchestration.follow_ups import Retraining
from orchestration.stored_sweep import StoredSweep
from search_spaces.defaults import Defaults
from search_spaces.distributions import meets
from search_spaces.documents import Document
from search_spaces.loading import load_sweep
from search_spaces.section import checked_setting, fields_of, unknown
from search_spaces.space import IMBALANCE_KEYS
from search_spaces.sweep import Sweep
from training.core.errors import InputError, listing

Choice = int | str
_DATA_KEYS = ("data", "clusters", *IMBALANCE_KEYS)


@dataclass(frozen=True)
class Ablation:
    winners: list[Retraining]
    """One of each chosen condition. Each is varied on its own condition's data."""

    varied: Mapping[str, Sequence[Any]]

    @classmethod
    def of(
        cls,
        stored: StoredSweep,
        varied: Mapping[str, Sequence[Any]],
        trial: int | None,
        conditions: Choice | Sequence[Choice] | None,
        seeds: int,
        overrides: Mapping[str, Any],
    ) -> "Ablation":
        if not varied:
            raise InputError("ablate: name a setting and its values.")
        if trial is not None:
            return cls([Retraining.of(stored, trial, None, seeds, overrides)], varied)
        numbers = _chosen(stored, conditions)
        return cls([Retraining.of(stored, None, n, seeds, overrides) for n in numbers], varied)

    def sweep(self, defaults: Defaults | None) -> Sweep:
        first, document = self.winners[0], self._document()
        axes = {name: self._axis(name, defaults) for name in self.varied}
        self._check_effects(axes, defaults)
        grid = {**document.pop("grid"), **axes}
        sweep = load_sweep(document, {**first.overrides, "grid": grid}, defaults)
        return replace(sweep, name="-".join([first.stored.manifest.name, *self.varied]))

    def _document(self) -> Document:
        """The keys of the data in which the conditions differ stay keys of the grid."""
        documents = [winner.document() for winner in self.winners]
        cells = [winner.condition.grid for winner in self.winners]
        keys = [k for k in cells[0] if k != "seed" and len({cell[k] for cell in cells}) > 1]
        grid = {key: [*dict.fromkeys(c[key] for c in cells)] for key in keys if key in _DATA_KEYS}
        whole = documents[0] | {"grid": grid}
        if clash := next((key for key in grid if key in self.varied), None):
            raise InputError(f"ablate: these conditions differ in {clash} already. Choose one.")
        if not documents[1:]:
            return whole
        whole["methods"] = {
            f"{name}_{winner.condition.number}": entry | {"when": {key: cell[key] for key in grid}}
            for winner, cell, own in zip(self.winners, cells, documents, strict=True)
            for name, entry in own["methods"].items()
        }
        if "data" in grid:
            by_path = {c["data"]: own["data"] for c, own in zip(cells, documents, strict=True)}
            grid["data"] = list(by_path.values())
        if set(keys) - set(grid):
            grid["method"] = list(whole["methods"])
        return whole

    def _known(self, winner: Retraining, defaults: Defaults | None) -> dict[str, Any]:
        (condition,) = winner.sweep(defaults).conditions
        (space,) = condition.spaces.values()
        values = {**space.defaults, **space.fixed}
        own = {name: values[name] for name in fields_of(space.method_class.Settings)}
        return own | {key: getattr(condition.data, key) for key in IMBALANCE_KEYS}

    def _axis(self, name: str, defaults: Defaults | None) -> list[Any]:
        """The first winner's own value comes first, as what the others are compared with."""
        owners = [w for w in self.winners if name in self._known(w, defaults)]
        if not owners:
            space = self.winners[0].space
            if space.has(name):
                raise InputError(f"ablate: {space.method} trains nothing, so it ignores {name}.")
            raise InputError(unknown("ablate", "setting", name, self._known(self.winners[0], None)))
        values = list(self.varied[name])
        if name not in IMBALANCE_KEYS:
            kind = owners[0].space.settings_class
            values = [checked_setting(kind, name, value, "ablate") for value in values]
        if len(axis := list(dict.fromkeys([self._known(owners[0], defaults)[name], *values]))) < 2:
            raise InputError(f"ablate: {name} is {axis[0]} already. Give another value too.")
        return axis

    def _check_effects(self, axes: Mapping[str, Any], defaults: Defaults | None) -> None:
        """Refuse a setting that no winner would notice, under any of the others' values."""
        for name in axes:
            causes = [self._why_idle(winner, name, defaults) for winner in self.winners]
            if all(causes):
                raise InputError(
                    f"ablate: {name} has no effect on trial {self.winners[0].row['trial']}, which "
                    f"has {causes[0]}. Change that with --set, or choose another --trial."
                )

    def _why_idle(self, winner: Retraining, name: str, defaults: Defaults | None) -> str:
        space, known = winner.space, self._known(winner, defaults)
        searched = space.search[name].when if name in space.search else {}
        needs = {**space.effect_conditions.get(name, {}), **searched}
        unmet = (k for k, v in needs.items() if k not in self.varied and not meets({k: v}, known))
        return listing(f"{key}={known[key]}" for key in unmet)


def _chosen(stored: StoredSweep, choices: Choice | Sequence[Choice] | None) -> list[int]:
    """Of conditions that differ only in their seed, the first stands for all."""
    manifest = stored.manifest
    listed = [choices] if isinstance(choices, Choice) else list(choices or [None])
    every = range(len(manifest.conditions))
    numbers = every if "all" in listed else map(manifest.condition_number, listed)
    firsts: dict[object, int] = {}
    for number in numbers:
        cell = manifest.conditions[number].grid
        firsts.setdefault(tuple(value for key, value in cell.items() if key != "seed"), number)
    return list(firsts.values())
