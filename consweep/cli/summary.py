"""Prints a stored sweep: its state, its leaderboard and its answers."""

import shlex

from rich.console import Console

from consweep._text import console, plain, say, table
from results.storage import layout
from results.storage.store import Store
from results.tables import score_tables
from results.tables.findings import KEY, findings_of, more_seeds
from results.tables.levels import about_levels
from results.tables.overview import ConditionOverview, Overview
from results.tables.pareto import pareto_front
from results.tables.parquet import Row
from results.tables.schemas import KEYS
from results.tables.trust import trust_in
from results.tables.warnings import warnings_about
from results.tables.words import score_name

LEADERS = 8
LEADERS_IN_A_GRID = 3
MAX_CLASSES_SHOWN = 10
MAX_CLUSTERS_SHOWN = 30
REVISIONS_SHOWN = 5
MAX_CONDITIONS_IN_FULL = 15


def print_overview(overview: Overview) -> None:
    screen = console()
    say(f"{overview.manifest.name}: {overview.state}", "bold")
    say(f"Trials: {overview.trial_counts}. Search time: {overview.cost}.")
    has_grid = any(condition.info.grid for condition in overview.conditions)
    is_large = len(overview.conditions) > MAX_CONDITIONS_IN_FULL
    for condition in () if is_large else overview.conditions:
        if has_grid:
            say(f"\n{condition.name[0].upper()}{condition.name[1:]}", "bold underline")
        _print_condition(screen, condition, LEADERS_IN_A_GRID if has_grid else LEADERS)
    if has_grid and any(condition.summary for condition in overview.conditions):
        say("\nConditions side by side", "bold underline")
        screen.print(table(*score_tables.comparison(overview.conditions)))
    if is_large:
        _print_warnings_of_all(screen, overview.conditions)
    _print_findings(screen, overview)
    for change in overview.manifest.changes:
        say(str(change))
    if failed := [row for c in overview.conditions for row in c.trials if row["state"] == "failed"]:
        again = shlex.join(["consweep", "trial", overview.location, str(failed[0]["trial"])])
        say(f"\nTo run a failed trial again, with its traceback: {again}")
    if overview.state == "interrupted":
        say("\nTo go on, give the same `consweep run` or `submit` command again.")
    if overview.state != "finished" and any(c.summary for c in overview.conditions):
        say("The answers above date from the last time that the sweep came to its end.")
    say(f"\nTables are in {overview.location}")
    say(f"  {', '.join(KEYS)}", "dim")
    if overview.has_report and overview.state in ("finished", "failed"):
        say(f"The report is {Store(overview.location).location_of(layout.REPORT)}")


def _print_warnings_of_all(screen: Console, conditions: list[ConditionOverview]) -> None:
    if chosen := sum(each.info.labels_choose for each in conditions):
        say(f"In {chosen:,} of the conditions, labels chose the winner.")
    for caution in dict.fromkeys(text for each in conditions for text in each.info.cautions):
        screen.print(plain(f"Warning: {caution}", "yellow"), soft_wrap=True)
    if warned := sum(bool(warnings_about(condition)) for condition in conditions):
        say(f"Warning: {warned:,} of the conditions have warnings. See the report.", "yellow")


def _print_findings(screen: Console, overview: Overview) -> None:
    findings = findings_of(overview.conditions)
    for each in findings:
        say(
            f"\nDifferences, seed by seed{f', at {each.name}' if each.name else ''}",
            "bold underline",
        )
        headers, rows = each.table()
        screen.print(
            table(headers, [[name, *(c.replace(" ", "") for c in cells)] for name, *cells in rows])
        )
        say(str(each))
    if findings:
        say(f"\n{KEY} For a paper, the table is in {layout.DIFFERENCES}.")
    if more := more_seeds(overview, findings):
        screen.print(plain(" ".join(more)), soft_wrap=True)


def _print_condition(screen: Console, condition: ConditionOverview, leaders: int) -> None:
    info = condition.info
    if leaderboard := condition.leaderboard[:leaders]:
        how = f"{info.objective} without labels"
        if info.labels_choose:
            how = f"validation {score_name(info.objective)}: labels chose the winner"
        say(f"\nBest trials, ranked by {how}", "bold")
        _print_trials(screen, leaderboard, condition)
    if info.further_objectives and (
        front := pareto_front(condition.trials, info.further_objectives)
    ):
        say("\nThe Pareto front. `consweep retrain --trial N` takes any of these", "bold")
        _print_trials(screen, front, condition)
    if condition.summary:
        say("\nAnswers", "bold")
        screen.print(table(*score_tables.answers(condition)))
        _print_recalls(condition)
        _print_clusters(screen, condition)
        for sentence in (about_levels(condition), *info.updates[-1:]):
            if sentence:
                say(sentence)
        if condition.estimate:
            trust = trust_in(condition)
            say(f"Trust: {trust.level}. {trust.detail}")
        if info.hints:
            say(f"Hints for {info.hints:,} rows made the answer. Those rows are never scored.")
        for number, entry in list(enumerate(info.revision.log, 1))[-REVISIONS_SHOWN:]:
            say(f"Revision {number}: {entry}")
    for warning in (*info.cautions, *warnings_about(condition)):
        screen.print(plain(f"Warning: {warning}", "yellow"), soft_wrap=True)


def _print_trials(screen: Console, trials: list[Row], condition: ConditionOverview) -> None:
    headers, rows = score_tables.leaderboard(trials, condition.info)
    # Broken into lines, so that many parameters fit in a narrow terminal.
    screen.print(table((h.replace("_", "_\n").replace(" ", "\n") for h in headers), rows))


def _print_recalls(condition: ConditionOverview) -> None:
    split, column = condition.telling_split, condition.info.task.class_score
    rows = [row for row in condition.classes if row["split"] == split and row[column] is not None]
    present = {row["answer"] for row in rows}
    answer = next((name for name in ("consensus", "model") if name in present), "winner")
    rows = sorted((row for row in rows if row["answer"] == answer), key=lambda row: row[column])
    if summary := rows and condition.answer(answer, split):
        shown = [f"{row['label']}: {row[column]:.2f}" for row in rows]
        name, whose = score_name(column), score_tables.answer_name(summary, condition)
        say(f"{name[0].upper()}{name[1:]} by class, lowest first ({whose}): {_first_few(shown)}")


def _print_clusters(screen: Console, condition: ConditionOverview) -> None:
    if rows := condition.clusters[:MAX_CLUSTERS_SHOWN]:
        say("\nClusters", "bold")
        screen.print(table(*score_tables.clusters(rows)))
    if rest := condition.clusters[MAX_CLUSTERS_SHOWN:]:
        say(f"The table `clusters` has {len(rest):,} more.")


def _first_few(items: list[str]) -> str:
    return ", ".join([*items[:MAX_CLASSES_SHOWN], *(["…"] if items[MAX_CLASSES_SHOWN:] else [])])
