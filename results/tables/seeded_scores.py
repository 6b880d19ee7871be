"""A grid's scores by seed, in parts that have the same data and so can be compared."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Literal

from results.tables.overview import ConditionOverview
from results.tables.parquet import Row
from results.tables.ranking import ranked
from results.tables.words import score_name, value_name

DATA_KEYS = ("data", "imbalance_ratio", "imbalance_shape")
LABEL_SCORES = ("acc", "balanced_acc", "tail_acc")

Values = tuple[Any, ...]
"""Of a part's settings, in their order."""

SeedSource = Literal["grid", "trials", "repeats"]


@dataclass(frozen=True)
class Part:
    """The cells with one value of each of the grid's keys that change the data."""

    within: dict[str, Any]
    settings: list[str]
    conditions: dict[Values, list[int]]
    scores: dict[str, dict[Values, dict[int, float]]]
    """By the score's name, the leading one first, and then by cell and seed."""

    def levels(self, setting: str) -> list[Any]:
        place = self.settings.index(setting)
        return list(dict.fromkeys(values[place] for values in self.conditions))

    def name_of(self, setting: str, value: Any) -> str:
        """With as many digits as tell the setting's values apart."""
        if not isinstance(value, float):
            return value_name(value)
        numbers = [each for each in self.levels(setting) if isinstance(each, float)]
        digits = next(n for n in count(3) if len({f"{v:.{n}g}" for v in numbers}) == len(numbers))
        return f"{value:.{digits}g}"


def seed_source(conditions: list[ConditionOverview]) -> SeedSource | None:
    """What gives each cell of the grid several seeds."""
    first = conditions[0].info
    if not first.grid.keys() - {"seed"}:
        return None
    if "seed" in first.grid:
        return "grid"
    if first.has_spread or all(map(_only_seeds_vary, conditions)):
        return "trials"
    return "repeats" if first.repeats > 1 else None


def parts_of(conditions: list[ConditionOverview]) -> list[Part]:
    """Empty without seeds. K is a setting only if no other varies, and then the data's keys."""
    if not (source := seed_source(conditions)):
        return []
    keys = [key for key in conditions[0].info.grid if key != "seed"]
    settings = [key for key in keys if key not in DATA_KEYS] or keys
    settings = [key for key in settings if key != "clusters"] or settings
    others, groups = [key for key in keys if key not in settings], defaultdict(list)
    for condition in _with_distinct_data(conditions):
        groups[_values(condition, others)].append(condition)
    return [
        _part(dict(zip(others, values, strict=True)), settings, own, source)
        for values, own in groups.items()
    ]


def _with_distinct_data(conditions: list[ConditionOverview]) -> Iterator[ConditionOverview]:
    """A cell's data is named by its path, which may be listed twice with other keys."""
    seen: Counter[Values] = Counter()
    for condition in conditions:
        grid = condition.info.grid
        seen[values := tuple(grid.values())] += 1
        if seen[values] > 1 and "data" in grid:
            grid = grid | {"data": f"{grid['data']} ({seen[values]})"}
        yield replace(condition, info=condition.info.model_copy(update={"grid": grid}))


def _part(
    within: dict[str, Any], settings: list[str], own: list[ConditionOverview], source: SeedSource
) -> Part:
    numbers: dict[Values, list[int]] = defaultdict(list)
    rows: dict[Values, dict[int, Row]] = defaultdict(dict)
    for condition in own:
        numbers[_values(condition, settings)].append(condition.number)
        rows[_values(condition, settings)] |= _rows_by_seed(condition, source)
    scores = {
        name: {
            values: {seed: row[column] for seed, row in seeds.items() if row[column] is not None}
            for values, seeds in rows.items()
        }
        for name, column in _compared_scores(own, settings).items()
    }
    return Part(within, settings, numbers, {n: s for n, s in scores.items() if any(s.values())})


def _compared_scores(conditions: list[ConditionOverview], settings: list[str]) -> dict[str, str]:
    """Each one's name and column. A label-free objective compares only on one data set and K."""
    first, labelled = conditions[0].info, {score_name(column): column for column in LABEL_SCORES}
    objective = {score_name(first.objective): "objective"}
    kinds = {(each.info.objective, each.info.labels_choose) for each in conditions}
    if len(kinds) > 1:
        return labelled
    if first.labels_choose:
        return objective | labelled | objective
    is_alike = not {"clusters", *DATA_KEYS}.intersection(settings)
    return labelled | objective if is_alike else labelled


def _rows_by_seed(condition: ConditionOverview, source: SeedSource) -> dict[int, Row]:
    """A trial that collapsed counts: leaving it out would flatter its setting."""
    complete = [row for row in condition.trials if row["state"] == "complete"]
    if source == "trials":
        return {row["seed"]: row for row in complete if row["role"] == "search"}
    if source == "repeats":
        winner = [row["trial"] for row in condition.leaderboard[:1]]
        return dict(enumerate(row for row in complete if row["repeat_of"] in winner))
    split = "validation" if condition.info.labels_choose else "train"
    answers = (condition.answer(name, split) for name in ("repeats", "consensus", "winner"))
    scored = (row for row in (*answers, *ranked(complete)) if row and row["objective"] is not None)
    return {condition.info.grid["seed"]: row} if (row := next(scored, None)) else {}


def _only_seeds_vary(condition: ConditionOverview) -> bool:
    rows = [row for row in condition.trials if row["role"] == "search"]
    is_one_setting = len({(row["method"], row["settings"]) for row in rows}) == 1
    return is_one_setting and len(rows) > 1 and all(row["state"] != "pruned" for row in rows)


def _values(condition: ConditionOverview, keys: list[str]) -> Values:
    return tuple(condition.info.grid[key] for key in keys)
