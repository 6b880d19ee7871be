"""New sweeps that follow from a stored one: its winner retrained, or a warm start."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from orchestration.earlier import Earlier
from orchestration.search.spec import TrialSpec
from orchestration.stored_sweep import StoredSweep, settings_of
from results.tables.parquet import Row
from search_spaces.defaults import Defaults
from search_spaces.documents import Document
from search_spaces.loading import load_sweep
from search_spaces.space import Space
from search_spaces.sweep import Condition, Sweep
from training.core.dataset import DataKind
from training.core.errors import InputError, listing
from training.core.seeds import derive_seed
from training.data.options import ReadOptions

MIN_SEEDS = 2
WARM_TRIALS = 3


@dataclass(frozen=True)
class Retraining:
    """One trial's settings, to be trained with seeds that the search never saw."""

    stored: StoredSweep
    row: Row
    seeds: int
    overrides: Mapping[str, Any]

    @classmethod
    def of(
        cls,
        stored: StoredSweep,
        trial: int | None,
        condition: int | str | None,
        seeds: int,
        overrides: Mapping[str, Any],
    ) -> "Retraining":
        if seeds < MIN_SEEDS:
            raise InputError(f"seeds: a spread takes at least {MIN_SEEDS}, not {seeds}.")
        if trial is not None:
            return cls(stored, stored.trial(trial), seeds, overrides)
        (board,) = stored.leaderboards([stored.manifest.condition_number(condition)])
        return cls(stored, board[0], seeds, overrides)

    def sweep(self, defaults: Defaults | None) -> Sweep:
        sweep = load_sweep(self.document(), self.overrides, defaults)
        return replace(sweep, name=f"{self.stored.manifest.name}-retrained")

    @cached_property
    def condition(self) -> Condition:
        return self.stored.sweep({}).conditions[self.row["condition"]]

    @property
    def space(self) -> Space:
        return self.condition.spaces[self.row["method"]]

    def _inheritance(self, condition: Condition) -> Document:
        """Hints from a file are taken from the sweep, which knows whose samples they were."""
        earlier = Earlier.read(self.stored.store, self.stored.manifest, condition.number)
        schema, hints = earlier.data_schema, condition.data.hints
        is_column = hints in schema.hint_columns or (
            schema.is_migrated and hints and "." not in hints
        )
        changed = {key.removeprefix("data.").partition(".")[0] for key in self.overrides}
        if changed & (ReadOptions.model_fields.keys() - {"labels"}):
            earlier.data_schema = schema.for_other_data()
        earlier.hints = [] if is_column else earlier.hints
        inherited = earlier.model_dump(mode="json", exclude_defaults=True)
        return {"earlier": inherited, "hints": hints if is_column else None}

    def document(self) -> Document:
        condition, row, space = self.condition, self.row, self.space
        info = self.stored.manifest.conditions[condition.number]
        settings = TrialSpec.of_row(row, space, info.clusters, info.objective).recipe.settings
        if info.data_kind == DataKind.PHOTOS and not settings.pretrained:
            # Or `auto` might now pick a frozen encoder, where the trial trained from scratch.
            encoder = settings.encoder_for(DataKind.PHOTOS)
            settings = settings.model_copy(update={"encoder": encoder})
        data = condition.data.model_dump(mode="json") | self._inheritance(condition)
        if not condition.task.trains_on_labels:
            data["clusters"] = info.clusters
        entry = {"method": space.implementation, "settings": settings.model_dump(mode="json")}
        return {
            "data": data,
            "methods": {space.method: entry},
            "objective": info.objective,
            "seed": derive_seed(condition.seed, "retrain"),
            "budget": {"trials": self.seeds},
            "pruning": False,
            "ensemble": {"members": self.seeds, "spread": True},
            "resources": self.stored.document()["resources"],
        }


def starting_from(old: StoredSweep, sweep: Sweep) -> dict[str, Any]:
    """The overrides with which `sweep` first tries the best settings of `old`."""
    boards = old.leaderboards(range(len(old.manifest.conditions)))
    # Scores compare only within a condition, so every winner comes before any runner-up.
    places = range(max(map(len, boards)))
    rows = [board[place] for place in places for board in boards if place < len(board)]
    overrides = {}
    for name, space in sweep.spaces.items():
        alike = [row for row in rows if old.implementation_of(row) == space.implementation]
        if first := _distinct_draws(space, [r for r in alike if r["method"] == name] or alike):
            overrides[f"methods.{name}.first"] = [*first, *sweep.file.methods[name].first]
    if not overrides:
        methods = listing(dict.fromkeys(map(old.implementation_of, rows)))
        raise InputError(
            f"--from {old.store.location}: it ran {methods}, and this sweep draws no setting of "
            "that. To train its winner on other data, use `consweep retrain` with --data."
        )
    return overrides


def _distinct_draws(space: Space, rows: list[Row]) -> list[dict[str, Any]]:
    if space.plan is not None:  # It tries every combination anyway.
        return []
    draws = (space.drawn_from({**space.defaults, **settings_of(row)}) for row in rows)
    return list({tuple(draw.items()): draw for draw in draws if draw}.values())[:WARM_TRIALS]
