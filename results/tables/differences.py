"""The effects of a grid's settings, and of each pair of them, as differences on the same seeds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from results.storage.store import Store
from results.tables.overview import Overview
from results.tables.seeded_scores import Part, Values, parts_of

LEVEL = 0.95
POWER = 0.8
SPREAD_LEVEL = 0.7
"""A few seeds often understate their spread, so the seeds needed go by this upper bound of it."""

TIE = 0.01
"""Scores that are surely closer than this are tied."""

MAX_SEEDS = 1000
BY = " × "

SCHEMA = pa.schema(
    {
        "condition": pa.int64(),
        **dict.fromkeys(("setting", "value", "score"), pa.string()),
        "seeds": pa.int64(),
        **dict.fromkeys(("mean", "std", "difference", "low", "high"), pa.float64()),
        **dict.fromkeys(("against", "verdict"), pa.string()),
        "seeds_needed": pa.int64(),
    }
)

Scores = Mapping[Values, Mapping[int, float]]


class Estimate(NamedTuple):
    difference: float
    low: float
    high: float
    """The ends of Student's interval for the mean difference."""

    verdict: Literal["clear", "tie", "unsettled"]
    seeds_needed: int | None
    """In all, to show a difference of this size, or else that it is within TIE."""


@dataclass(frozen=True)
class Difference:
    """One value of a setting against its first, averaged over the other settings.

    For a pair of settings, it is how much the one's effect changes with the other's value.
    """

    condition: int | None
    """None if it pools several."""

    setting: str
    value: str
    score: str
    seeds: int
    mean: float
    std: float | None
    against: str
    within: dict[str, Any]
    estimate: Estimate | None = None

    @property
    def is_interaction(self) -> bool:
        return BY in self.setting


def differences_in(part: Part) -> list[Difference]:
    """Empty unless some cell has two seeds."""
    varied = [name for name in part.settings if len(part.levels(name)) > 1]
    if not any(len(seeds) > 1 for own in part.scores.values() for seeds in own.values()):
        return []
    return [
        each
        for score in part.scores
        for names in (*combinations(varied, 1), *combinations(varied, 2))
        for each in _effects(part, score, names)
    ]


def _effects(part: Part, score: str, names: Sequence[str]) -> Iterator[Difference]:
    """Cells without a score are left out, each with those that it would be compared with."""
    levels = [part.levels(name) for name in names]
    scores = {cell: seeds for cell, seeds in part.scores[score].items() if seeds}
    places, firsts = [part.settings.index(name) for name in names], [own[0] for own in levels]
    for values in product(*(own[len(names) - 1 :] for own in levels)):
        cells = [cell for cell in scores if tuple(cell[n] for n in places) == values]
        means = weighted_by_seed(scores, {cell: 1 / len(cells) for cell in cells})
        if not len(means):
            continue
        numbers = [number for cell in cells for number in part.conditions[cell]]
        alone = Difference(
            condition=None if numbers[1:] else numbers[0],
            setting=BY.join(names),
            value=BY.join(map(part.name_of, names, values)),
            score=score,
            seeds=len(means),
            mean=float(means.mean()),
            std=float(means.std(ddof=1)) if len(means) > 1 else None,
            against=BY.join(map(part.name_of, names, firsts)),
            within=part.within,
        )
        if list(values) == firsts:
            yield alone
            continue
        contrast = _contrast(scores, cells, dict(zip(places, firsts, strict=True)))
        gaps = weighted_by_seed(scores, contrast)
        if len(gaps):
            yield replace(alone, seeds=len(gaps), estimate=estimate_of(gaps))


def _contrast(scores: Scores, cells: list[Values], firsts: dict[int, Any]) -> dict[Values, float]:
    """Each cell's weight: the cells count once, and each setting moved to its first flips that."""
    blocks = []
    for cell in cells:
        options = [
            [(v, 1), (firsts[n], -1)] if n in firsts else [(v, 1)] for n, v in enumerate(cell)
        ]
        corners = (zip(*corner, strict=True) for corner in product(*options))
        block = {values: prod(signs) for values, signs in corners}
        blocks += [block] if block.keys() <= scores.keys() else []
    return {values: sign / len(blocks) for block in blocks for values, sign in block.items()}


def weighted_by_seed(scores: Scores, weights: Mapping[Values, float]) -> np.ndarray:
    """For each seed that all of these cells have. Rounded, so that equal scores cancel."""
    seeds = set.intersection(*(set(scores[cell]) for cell in weights)) if weights else ()
    sums = [sum(weight * scores[cell][seed] for cell, weight in weights.items()) for seed in seeds]
    return np.round(sums, 12)


def estimate_of(gaps: np.ndarray) -> Estimate | None:
    from scipy.special import chdtri, ndtri, stdtrit  # scipy.stats would take a second to import.

    if len(gaps) < 2:
        return None
    mean, spread, counts = float(gaps.mean()), gaps.std(ddof=1), np.arange(len(gaps), MAX_SEEDS + 1)
    reach = float(stdtrit(len(gaps) - 1, (1 + LEVEL) / 2) * spread / np.sqrt(len(gaps)))
    interval = (mean, mean - reach, mean + reach)
    if abs(mean) > reach:
        return Estimate(*interval, "clear", None)
    if abs(mean) + reach < TIE:
        return Estimate(*interval, "tie", None)
    spread *= np.sqrt((len(gaps) - 1) / chdtri(len(gaps) - 1, SPREAD_LEVEL))
    detectable = (stdtrit(counts - 1, (1 + LEVEL) / 2) + ndtri(POWER)) * spread / np.sqrt(counts)
    enough = counts[1:][detectable[1:] <= max(abs(mean), TIE)]
    return Estimate(*interval, "unsettled", int(enough.min(initial=MAX_SEEDS)))


def differences_table(store: Store) -> pa.Table:
    """Each key of `within` becomes a column like the other tables' own."""
    parts = parts_of(Overview.read(store).conditions)
    found = [each for part in parts for each in differences_in(part)]
    rows = [vars(each) | (each.estimate._asdict() if each.estimate else {}) for each in found]
    table = pa.Table.from_pylist(rows, SCHEMA)
    for key in found[0].within if found else ():
        table = table.append_column(f"grid_{key}", pa.array(each.within[key] for each in found))
    return table
