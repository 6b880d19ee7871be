"""Prints a stored sweep: its state, its leaderboard and its answers."""

from collections import Counter

from rich.console import Console
from rich.table import Table

from consweep._text import console, duration, plain, say, score, setting, table
from results.overview import ConditionOverview, Overview
from results.schemas import KEYS, SCORES
from results.tables import Row

LEADERS = 8
LEADERS_IN_A_GRID = 3
_HEADERS = {"acc": "ACC", "balanced_acc": "balanced ACC", "nmi": "NMI", "ari": "ARI"}
_ANSWERS = ("consensus", "model", "winner", "repeats", "kmeans")


def print_overview(overview: Overview) -> None:
    screen = console()
    trials = [row for condition in overview.conditions for row in condition.trials]
    states = Counter(row["state"] for row in trials)
    states["unfinished"] = overview.unfinished_trials
    counts = ", ".join(f"{count} {state}" for state, count in sorted((+states).items()))
    say(f"{overview.manifest.name}: {overview.state}", "bold")
    say(f"Trials: {counts or 'none yet'}. Search time: {duration(overview.seconds)}.")
    has_grid = any(condition.info.grid for condition in overview.conditions)
    for condition in overview.conditions:
        if has_grid:
            say(f"\n{condition.name[0].upper()}{condition.name[1:]}", "bold underline")
        _print_condition(screen, condition, LEADERS_IN_A_GRID if has_grid else LEADERS)
    if overview.state == "interrupted":
        say("\nTo go on, give the same `consweep run` command again.")
    if overview.state != "finished" and any(c.summary for c in overview.conditions):
        say("The answers above date from the last time that the sweep came to its end.")
    say(f"\nTables are in {overview.location}")
    say(f"  {', '.join(KEYS)}", "dim")


def _print_condition(screen: Console, condition: ConditionOverview, leaders: int) -> None:
    if leaderboard := condition.leaderboard[:leaders]:
        say(f"\nBest trials, ranked by {condition.info.objective} without labels", "bold")
        screen.print(_leaderboard(leaderboard, condition.info.objective))
    if condition.summary:
        say("\nAnswers", "bold")
        screen.print(_answers(condition))
    for warning in condition.warnings:
        screen.print(plain(f"Warning: {warning}", "yellow"), soft_wrap=True)


def _filled(rows: list[Row], columns: list[str]) -> list[str]:
    return [column for column in columns if any(row[column] is not None for row in rows)]


def _leaderboard(rows: list[Row], objective: str) -> Table:
    scores = _filled(rows, ["objective", "acc"])
    parameters = _filled(rows, [column for column in rows[0] if column.startswith("param_")])
    methods = ["method"] if len({row["method"] for row in rows}) > 1 else []
    settings = [*methods, *parameters]
    # Broken at the underscores, so that many parameters fit in a narrow terminal.
    names = [name.removeprefix("param_").replace("_", "_\n") for name in settings]
    return table(
        ["trial", "state", *(_HEADERS.get(name, objective) for name in scores), *names],
        (
            [
                row["trial"],
                "collapsed" if row["collapsed"] else row["state"],
                *(score(row[name]) for name in scores),
                *(setting(row[name]) for name in settings),
            ]
            for row in rows
        ),
    )


def _answers(condition: ConditionOverview) -> Table:
    rows = sorted(
        condition.summary, key=lambda row: (row["split"] != "train", _ANSWERS.index(row["answer"]))
    )
    scores = _filled(rows, list(SCORES))
    return table(
        ["", *(_HEADERS.get(name, condition.info.objective) for name in scores)],
        ([_answer_name(row, condition), *(_with_spread(row, s) for s in scores)] for row in rows),
    )


def _answer_name(row: Row, condition: ConditionOverview) -> str:
    names = {
        "consensus": f"ensemble of {len(condition.members)}",
        "model": "saved model",
        "winner": f"winner (trial {row['trial']})",
        "repeats": "winner's repeats",
        "kmeans": "k-means",
    }
    return ("test: " if row["split"] == "test" else "") + names[row["answer"]]


def _with_spread(row: Row, name: str) -> str:
    spread = row[f"{name}_std"]
    return score(row[name]) + ("" if spread is None else f" ± {score(spread)}")
