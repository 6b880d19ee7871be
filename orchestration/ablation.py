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
        """Each winner becomes an entry, which runs in the cells that have its condition's data."""
        documents = [winner.document() for winner in self.winners]
        if not documents[1:]:
            return documents[0] | {"grid": {}}
        if len(objectives := {each["objective"] for each in documents}) > 1:
            raise InputError(
                f"ablate: these conditions are ranked by {listing(sorted(objectives))}. Choose "
                "some with one objective."
            )
        cells = [self._data_keys(each["data"]) for each in documents]
        axes = {key: _distinct([cell[key] for cell in cells]) for key in cells[0]}
        grid = {key: values for key, values in axes.items() if values[1:]}
        if clash := next((key for key in grid if key in {*self.varied, *self._overridden}), None):
            raise InputError(f"ablate: these conditions differ in {clash} already. Choose one.")
        methods = {
            f"{name}_{winner.condition.number}": entry | {"when": {k: [cell[k]] for k in grid}}
            for winner, cell, own in zip(self.winners, cells, documents, strict=True)
            for name, entry in own["methods"].items()
        }
        if len(_distinct(cells)) < len(cells):
            grid["method"] = list(methods)
        return documents[0] | {"grid": grid, "methods": methods}

    @property
    def _overridden(self) -> set[str]:
        """The keys of `data` that the user has set, by their names in a grid."""
        keys = {key.removeprefix("data.") for key in self.winners[0].overrides}
        return keys | {"data"} if "path" in keys else keys

    def _data_keys(self, data: Document) -> dict[str, Any]:
        """One winner's values of the keys that a grid can have for the data."""
        own = {key: data[key] for key in ("clusters", *IMBALANCE_KEYS)}
        sections = [winner.condition.data for winner in self.winners]
        if len({each.model_dump_json(exclude={*own}) for each in sections}) == 1:
            return own
        return own | {
            "data": {k: v for k, v in data.items() if k not in {*own, *self._overridden} - {"path"}}
        }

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


def _distinct(values: list[Any]) -> list[Any]:
    return [value for n, value in enumerate(values) if value not in values[:n]]


def _chosen(stored: StoredSweep, choices: Choice | Sequence[Choice] | None) -> list[int]:
    """Of conditions that differ only in their seed, the first stands for all."""
    listed: list[Choice | None] = [choices] if isinstance(choices, Choice) else [*(choices or ())]
    if "all" in listed:  # Those that have a winner.
        boards = stored.leaderboards(range(len(stored.manifest.conditions)))
        listed = [board[0]["condition"] for board in boards]
    numbers = map(stored.manifest.condition_number, listed or [None])
    conditions, firsts = stored.sweep({}).conditions, dict[object, int]()
    for number in numbers:
        cell = (value for key, value in conditions[number].grid.items() if key != "seed")
        firsts.setdefault((conditions[number].data.model_dump_json(), *cell), number)
    return list(firsts.values())
