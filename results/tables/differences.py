"""Paired differences between the conditions of a grid whose trials differ only in their seeds."""

from dataclasses import dataclass

import numpy as np

from results.tables.overview import ConditionOverview
from results.tables.parquet import Row
from results.tables.score_tables import TextTable
from results.tables.words import score_name, setting

LEVEL = 0.95
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "−": "$-$"},
}


@dataclass(frozen=True)
class Difference:
    """One condition's score, and how far it is from the first condition's on the same seeds."""

    condition: int
    setting: str
    value: str
    score: str
    seeds: int
    mean: float
    std: float | None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    """The ends of Student's interval for the mean difference."""

    @property
    def is_clear(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


def differences(conditions: list[ConditionOverview]) -> list[Difference]:
    """Empty unless the sweep is an ablation."""
    first = conditions[0].info
    if len(first.grid) != 1 or "seed" in first.grid or not first.has_spread:
        return []
    columns = {"objective": score_name(first.objective)}
    if not first.labels_choose:
        columns["acc"] = score_name("acc")
    return [
        found
        for column, name in columns.items()
        for condition in conditions
        if (found := _compared(condition, conditions[0], column, name))
    ]


def _compared(
    condition: ConditionOverview, first: ConditionOverview, column: str, name: str
) -> Difference | None:
    from scipy.stats import t  # It takes a second to import, which `show` can mostly skip.

    own, base = _by_seed(condition.trials, column), _by_seed(first.trials, column)
    if not own:
        return None
    ((key, value),), scores = condition.info.grid.items(), np.array([*own.values()])
    spread = float(scores.std(ddof=1)) if len(scores) > 1 else None
    shown = "default" if value is None else setting(value)
    alone = (condition.number, key, shown, name, len(scores), float(scores.mean()), spread)
    gaps = np.array([own[seed] - base[seed] for seed in own if seed in base])
    if condition is first or len(gaps) < 2:
        return Difference(*alone)
    reach = t.ppf((1 + LEVEL) / 2, len(gaps) - 1) * gaps.std(ddof=1) / np.sqrt(len(gaps))
    return Difference(*alone, *map(float, gaps.mean() + np.array([0, -reach, reach])))


def _by_seed(trials: list[Row], column: str) -> dict[int, float]:
    """A trial that collapsed counts: leaving it out would flatter its setting."""
    complete = (row for row in trials if row["state"] == "complete")
    return {row["seed"]: row[column] for row in complete if row[column] is not None}


def finding(found: list[Difference]) -> str:
    """What the intervals say of the last score, which is the one against any labels."""
    first, *others = [each for each in found if each.score == found[-1].score]
    if not any(each.difference is not None for each in others):
        return "Too few trials were complete to compare the values."
    against = f"against {first.setting}={first.value}"
    if clear := [f"{e.value} ({e.difference:+.3f})" for e in others if e.is_clear]:
        return f"{first.score} differs clearly, {against}, at {', '.join(clear)}."
    return f"No difference in {first.score}, {against}, is clear from {first.seeds} seeds."


def difference_table(found: list[Difference]) -> TextTable:
    def signed(value: float | None) -> str:
        return "" if value is None else f"{value:+.3f}".replace("-", "−")

    rows = [
        [
            each.score,
            each.value,
            str(each.seeds),
            f"{each.mean:.3f}" + ("" if each.std is None else f" ± {each.std:.3f}"),
            signed(each.difference),
            "" if each.low is None else f"{signed(each.low)} to {signed(each.high)}",
        ]
        for each in found
    ]
    headers = ["score", found[0].setting, "seeds", "mean", "difference", f"{LEVEL:.0%} interval"]
    return TextTable(headers, rows)


def as_latex(table: TextTable) -> str:
    """A tabular for the booktabs package."""

    def line(cells: list[str]) -> str:
        return " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in cells) + r" \\"

    body = [line(table.headers), r"\midrule", *map(line, table.rows), r"\bottomrule"]
    columns = "ll" + "r" * (len(table.headers) - 2)
    return "\n".join([rf"\begin{{tabular}}{{{columns}}}", r"\toprule", *body, r"\end{tabular}", ""])
