"""A grid's first screen."""

import re
from collections import Counter, defaultdict

from results.report.advice import MEND, steps_for_sweep
from results.report.blocks import Fact, Listing, Step, Verdict
from results.report.charts import shortened
from results.report.facts import cost_fact, labels_fact, trust_fact
from results.report.grid import Cell, leading_score, short_cells
from results.report.verdict import about_state
from results.tables import score_tables
from results.tables.findings import KEY, Findings, joined_table, more_seeds
from results.tables.overview import ConditionOverview, Overview
from results.tables.score_tables import TextTable
from results.tables.words import cell_name, listed, score, score_name

MAX_WARNINGS = 6
MAX_LEADERS = 3
MAX_NAMED = 2
MAX_FINDINGS, MAX_FINDING_LETTERS, MAX_EFFECTS = 4, 1200, 24
_NOT_RIVALS = ("data", "imbalance_ratio", "imbalance_shape", "seed")
_WORST_FIRST = ("poor", "mixed", "plain", "good")


def grid_verdict(overview: Overview, verdicts: list[Verdict], findings: list[Findings]) -> Verdict:
    """`verdicts` are of the first conditions, which the page shows in full."""
    conditions, cells = overview.conditions, short_cells(overview.conditions)
    lacking = [condition.number for condition in conditions if not condition.summary]
    headline = f"{len(conditions)} conditions compared by {listed(conditions[0].info.grid)}"
    if len(lacking) == len(conditions):
        headline = f"None of the {len(conditions)} conditions has an answer"
    answers = [shortened(each, MAX_FINDING_LETTERS) for each in findings[:MAX_FINDINGS]]
    detail = "" if answers else _leaders(conditions) or _leaders_without_labels(conditions)
    if rest := findings[MAX_FINDINGS:]:
        detail = f"The table of differences has {len(rest)} more cases."
    if conditions[len(verdicts) :]:
        detail += f" The first {len(verdicts)} are shown in full; consweep query has the rest."
    warnings, steps = about_state(overview), list(steps_for_sweep(overview))
    if lacking and overview.state == "failed":
        warnings.append(f"No trial gave a usable answer at {_named(lacking, cells)}.")
        steps.append(Step(MEND))
    if more := more_seeds(overview, findings):
        steps.append(Step(*more))
    facts = {
        **_groups(conditions),
        "Labels": labels_fact(conditions),
        "Trust": _trust(conditions),
        "Cost": cost_fact(overview),
    }
    warnings += _merged_warnings(verdicts, cells)
    return Verdict(
        headline, detail, facts, warnings, steps, findings=answers, effects=_effects(findings)
    )


def _effects(findings: list[Findings]) -> Listing | None:
    if not findings:
        return None
    headers, rows = joined_table(findings, with_interactions=False)
    rest = " The rest are under Grid." if rows[MAX_EFFECTS:] else ""
    return Listing("", KEY + rest, TextTable(headers, rows[:MAX_EFFECTS]))


def _leaders(conditions: list[ConditionOverview]) -> str:
    """The best conditions, compared only among those that have the same data."""
    compared = score_tables.compared_answers(conditions)
    column, cells = leading_score(conditions), short_cells(conditions)
    if column is None or set(cells[0]) <= set(_NOT_RIVALS):
        return ""
    races: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for condition, row in compared:
        cell = cells[condition.number]
        race = cell_name({k: v for k, v in cell.items() if k in _NOT_RIVALS})
        rival = cell_name({k: v for k, v in cell.items() if k not in _NOT_RIVALS})
        races[race].append((row[column], rival))
    best = {race: _highest(rivals) for race, rivals in races.items()}
    if len(best) > MAX_LEADERS:
        wins = Counter(name for _, name in best.values()).most_common(MAX_LEADERS + 1)
        tally = "; ".join(f"{name} in {count}" for name, count in wins)
        return f"Highest {score_name(column)}, of {len(best)} cases with the same data: {tally}."
    found = (
        f"{name} ({top:.1%}){f' at {shortened(race)}' if race else ''}"
        for race, (top, name) in best.items()
    )
    return f"Highest {score_name(column)}: {'; '.join(found)}."


def _highest(rivals: list[tuple[float, str]]) -> tuple[float, str]:
    """Scores that print alike are tied."""
    top = max(value for value, _ in rivals)
    names = [name for value, name in rivals if score(value) == score(top)]
    return top, f"a tie of {len(names)}" if names[1:] else shortened(names[0])


def _leaders_without_labels(conditions: list[ConditionOverview]) -> str:
    """A label-free objective compares only answers with the same data and number of clusters."""
    compared = score_tables.compared_answers(conditions)
    scored = [(row["objective"], each) for each, row in compared if row["objective"] is not None]
    kinds = {(each.info.objective, each.info.clusters, *each.info.data) for each in conditions}
    if len(scored) < 2 or len(kinds) > 1:
        return "Each has a search and an ensemble of its own."
    cells = short_cells(conditions)
    rivals = [(value, cell_name(cells[each.number])) for value, each in scored]
    (top, best), (bottom, worst) = _highest(rivals), _highest([(-v, name) for v, name in rivals])
    name = conditions[0].info.objective
    return f"Highest {name}: {best} ({top:.3f}). Lowest: {worst} ({-bottom:.3f})."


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


def _merged_warnings(verdicts: list[Verdict], cells: list[Cell]) -> list[str]:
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
        likewise = f" Likewise at {_named(sorted(n for n, _ in others), cells)}." if others else ""
        lines.append(f"At {_named([first], cells)}: {text}{likewise}")
    if rest := lines[MAX_WARNINGS:]:
        lines[MAX_WARNINGS:] = [f"The conditions below have {len(rest)} more."]
    return lines


def _named(numbers: list[int], cells: list[Cell]) -> str:
    shown = "; ".join(shortened(cell_name(cells[number])) for number in numbers[:MAX_NAMED])
    return f"{shown}; and {len(numbers) - MAX_NAMED} more" if numbers[MAX_NAMED:] else shown
