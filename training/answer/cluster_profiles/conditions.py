"""Conditions on a table's columns, in the data's own units, and each leaf's rows that meet them."""

from dataclasses import dataclass, replace

import numpy as np

from training.answer.cluster_profiles.profile import Profile
from training.core.disk_array import Samples
from training.core.neighbours.exact import adjacency
from training.core.sampling import sampled_rows

MAX_FEATURES = 40
THRESHOLDS = 12
"""So many are quantiles, and as many again are evenly spaced, to fall into the gaps."""

ROWS_FOR_THRESHOLDS = 5000
ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Conditions:
    """Each says that a feature is above a threshold. All but `counts` have an entry for each."""

    names: np.ndarray
    thresholds: np.ndarray
    """In the data's own units, or NaN if the feature stands for one value of a category."""

    columns: np.ndarray
    scaled: np.ndarray
    """The feature's position and its threshold, in the prepared samples."""

    counts: np.ndarray
    """(leaves, conditions)"""

    @classmethod
    def of(
        cls,
        x: Samples,
        leaves: np.ndarray,
        profile: Profile,
        columns: np.ndarray,
        is_category: np.ndarray,
    ) -> "Conditions":
        """`columns` and `is_category` have an entry for each feature of the profile."""
        sizes = np.bincount(leaves, minlength=len(profile.sums))
        means, sample = (
            profile.sums / sizes.clip(min=1)[:, None],
            x[sampled_rows(len(x), ROWS_FOR_THRESHOLDS)],
        )
        between = sizes @ (means - sizes @ means / len(x)) ** 2 / profile.deviation**2
        found: list[tuple[str, float, int, float]] = []
        for n in np.argsort(-between, kind="stable")[:MAX_FEATURES]:
            start, unit = profile.centre[n] + profile.offset[n], profile.unit[n]
            values, of_leaves = (
                each * unit + start
                for each in (sample[:, columns[n]].astype(float), means[sizes > 0, n])
            )
            for value in [0.5] if is_category[n] else _thresholds(values, of_leaves):
                shown = np.nan if is_category[n] else value
                # A value that is written as the threshold is not above it, however it was rounded.
                scaled = (value - start) / unit
                found.append(
                    (profile.names[n], shown, columns[n], scaled + 1e-5 * (1 + abs(scaled)))
                )
        names, thresholds, positions, scaled = map(np.array, zip(*found, strict=True))
        empty = cls(names, thresholds, positions, scaled, np.zeros((0, len(names)), np.int32))
        return empty.with_rows(x, leaves, len(sizes))

    def with_rows(self, x: Samples, leaves: np.ndarray, count: int) -> "Conditions":
        """With these prepared samples counted too. `count` leaves may be more than there were."""
        counts = np.pad(self.counts, ((0, count - len(self.counts)), (0, 0)))
        for start in range(0, len(x), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            holds = (x[rows][:, self.columns] > self.scaled).astype(np.float32)
            counts += (adjacency(leaves[rows, None], count).T @ holds).astype(np.int32)
        return replace(self, counts=counts)

    def in_words(self, chosen: list[tuple[int, bool]]) -> str:
        """`chosen` has conditions, each with whether it holds. A feature's two ends are a range."""
        ends: dict[str, dict[bool, float]] = {}
        for number, holds in chosen:
            own, value = ends.setdefault(str(self.names[number]), {}), self.thresholds[number]
            own[holds] = (max if holds else min)(value, own.get(holds, value))
        return ", ".join(_phrase(name, own.get(True), own.get(False)) for name, own in ends.items())


def _thresholds(values: np.ndarray, leaf_means: np.ndarray) -> np.ndarray:
    """Round numbers, of about a tenth of the usual spread."""
    quantiles = np.quantile(values, np.linspace(0, 1, THRESHOLDS + 2)[1:-1])
    even = np.linspace(leaf_means.min(), leaf_means.max(), THRESHOLDS + 2)[1:-1]
    spread = np.ptp(quantiles) or np.ptp(leaf_means) or 1.0
    found = np.round([*quantiles, *even], -int(np.floor(np.log10(spread / 8))))
    are_whole = np.allclose(values, values.round(), rtol=1e-6, atol=1e-3)
    return np.unique(np.floor(found) if are_whole else found) + 0.0


def _phrase(name: str, low: float | None, high: float | None) -> str:
    if np.isnan([low or 0, high or 0]).any():
        column, _, value = name.partition("=")
        return f"{column} {'=' if high is None else '≠'} {value}"
    if low is not None and high is not None:
        return f"{name} {low:,.12g} to {high:,.12g}"
    return f"{name} > {low:,.12g}" if high is None else f"{name} ≤ {high:,.12g}"
