"""A grid's first screen."""

import re
from collections import Counter, defaultdict

from results.report.advice import MEND, steps_for_sweep
from results.report.blocks import Fact, Step, Verdict
from results.report.charts import shortened
from results.report.facts import cost_fact, labels_fact, trust_fact
from results.report.grid import cell_name, leading_score, short_cells
from results.report.verdict import about_state
from results.tables import score_tables
from results.tables.differences import differences, finding
from results.tables.overview import ConditionOverview, Overview
from results.tables.words import listed, score_name

MAX_WARNINGS = 6
MAX_LEADERS = 3
MAX_NUMBERS = 8
_NOT_RIVALS = ("data", "imbalance_ratio", "imbalance_shape", "seed")
_WORST_FIRST = ("poor", "mixed", "plain", "good")


def grid_verdict(overview: Overview, verdicts: list[Verdict]) -> Verdict:
    """`verdicts` are of the first conditions, which the page shows in full."""
    conditions = overview.conditions
    lacking = [condition.number for condition in conditions if not condition.summary]
    headline = f"{len(conditions)} conditions compared by {listed(conditions[0].info.grid)}"
    if len(lacking) == len(conditions):
        headline = f"None of the {len(conditions)} conditions has an answer"
    detail = finding(found) if (found := differences(conditions)) else _leaders(conditions)
    detail = detail or _leaders_without_labels(conditions)
    if conditions[len(verdicts) :]:
        detail += f" The first {len(verdicts)} are shown in full; consweep query has the rest."
    warnings, steps = about_state(overview), list(steps_for_sweep(overview))
    if lacking and overview.state == "failed":
        warnings.append(f"No trial gave a usable answer in {_numbered(lacking)}.")
        steps.append(Step(MEND))
    facts = {
        **_groups(conditions),
        "Labels": labels_fact(conditions),
        "Trust": _trust(conditions),
        "Cost": cost_fact(overview),
    }
    return Verdict(headline, detail, facts, [*warnings, *_merged_warnings(verdicts)], steps)


def _leaders(conditions: list[ConditionOverview]) -> str:
    """The best conditions, compared only among those that have the same data."""
    compared = score_tables.compared_answers(conditions)
    column, cells = leading_score(conditions), short_cells(conditions)
    if column is None or set(cells[0]) <= set(_NOT_RIVALS):
        return ""
    races: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for condition, row in compared:
        cell = cells[condition.number]
        race = cell_name({k: v for k, v in cell.items() if k in _NOT_RIVALS and k != "seed"})
        rival = cell_name({k: v for k, v in cell.items() if k not in _NOT_RIVALS})
        races[race][rival].append(row[column])
    best = {
        race: max((sum(values) / len(values), name) for name, values in rivals.items())
        for race, rivals in races.items()
    }
    if len(best) > MAX_LEADERS:
        wins = Counter(name for _, name in best.values()).most_common(MAX_LEADERS + 1)
        tally = "; ".join(f"{shortened(name)} in {count}" for name, count in wins)
        return f"Highest {score_name(column)}, of {len(best)} cases with the same data: {tally}."
    found = (
        shortened(f"{name} ({mean:.1%}){f' at {race}' if race else ''}")
        for race, (mean, name) in best.items()
    )
    return f"Highest {score_name(column)}: {'; '.join(found)}."


def _leaders_without_labels(conditions: list[ConditionOverview]) -> str:
    """A label-free objective compares only answers with the same data and number of clusters."""
    compared = score_tables.compared_answers(conditions)
    scored = [(row["objective"], each) for each, row in compared if row["objective"] is not None]
    kinds = {(each.info.objective, each.info.clusters, *each.info.data) for each in conditions}
    if len(scored) < 2 or len(kinds) > 1:
        return "Each has a search and an ensemble of its own."
    cells, scored = short_cells(conditions), sorted(scored, key=lambda pair: -pair[0])
    best, worst = (
        shortened(f"{cell_name(cells[each.number])} ({value:.3f})")
        for value, each in (scored[0], scored[-1])
    )
    return f"Highest {conditions[0].info.objective}: {best}. Lowest: {worst}."


def _groups(conditions: list[ConditionOverview]) -> dict[str, Fact]:
    sizes = [[row["samples"] for row in c.clusters if row["samples"]] for c in conditions]
    if not (sizes := list(filter(None, sizes))):
        return {}

    def span(numbers: list[int]) -> str:
        return " to ".join(dict.fromkeys(f"{n:,}" for n in (min(numbers), max(numbers))))

    each = span([size for own in sizes for size in own])
    detail = f"They hold {each} samples each, of {span(list(map(sum, sizes)))}."
    return {"Clusters": Fact(f"{span(list(map(len, sizes)))} clusters", detail)}


def _trust(conditions: list[ConditionOverview]) -> Fact:
    facts = list(map(trust_fact, conditions))
    counts = Counter(fact.headline for fact in facts)
    tone = min((fact.tone for fact in facts), key=_WORST_FIRST.index)
    by_count = "; ".join(f"{name.lower()} in {count}" for name, count in counts.most_common())
    return Fact(
        "It varies" if len(counts) > 1 else facts[0].headline, f"By condition: {by_count}.", tone
    )


def _merged_warnings(verdicts: list[Verdict]) -> list[str]:
    """One line for each kind of warning. Those of the least trusted conditions come first."""

    def gravity(number: int) -> int:
        tone = verdicts[number].facts["Trust"].tone
        return -1 if tone == "plain" else _WORST_FIRST.index(tone)  # Plain has no answer.

    kinds: dict[str, dict[int, str]] = defaultdict(dict)
    for number in sorted(range(len(verdicts)), key=gravity):
        for text in verdicts[number].warnings:
            kinds[re.sub(r"[\d.e-]*\d", "", text)][number] = text
    lines = []
    for texts in kinds.values():
        (first, text), *others = texts.items()
        likewise = f" Likewise in {_numbered(sorted(n for n, _ in others))}." if others else ""
        lines.append(f"Condition {first}: {text}{likewise}")
    if rest := lines[MAX_WARNINGS:]:
        lines[MAX_WARNINGS:] = [f"The conditions below have {len(rest)} more."]
    return lines


def _numbered(numbers: list[int]) -> str:
    shown = [*map(str, numbers[:MAX_NUMBERS])]
    if rest := numbers[MAX_NUMBERS:]:
        shown.append(f"{len(rest)} more")
    return f"condition{'s' * (len(numbers) > 1)} {listed(shown)}"
