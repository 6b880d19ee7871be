"""Prints a stored sweep: its state, its leaderboard and its answers."""

from collections import Counter
from collections.abc import Iterable

from rich.console import Console
from rich.table import Table

from consweep._text import console, duration, plain, say, score, setting, table
from results.overview import ConditionOverview, Overview
from results.schemas import KEYS
from results.tables import Row

LEADERS = 8
LEADERS_IN_A_GRID = 3
MOST_CLASSES_SHOWN = 10
_HEADERS = {
    "acc": "ACC",
    "balanced_acc": "balanced ACC",
    "nmi": "NMI",
    "ari": "ARI",
    "knn_acc": "kNN ACC",
    "knn_balanced_acc": "kNN balanced",
    "linear_acc": "linear ACC",
    "linear_balanced_acc": "linear balanced",
    "head_acc": "head",
    "medium_acc": "medium",
    "tail_acc": "tail",
    "recovered_ratio": "size ratio",
}
_OF_UNEQUAL_CLASSES = (
    *("head_acc", "medium_acc", "tail_acc", "recovered_ratio"),
    *("knn_balanced_acc", "linear_balanced_acc"),
)
_SPLITS = ("train", "validation", "test", "transfer")
_ANSWERS = ("consensus", "model", "winner", "repeats", "kmeans")


def print_overview(overview: Overview) -> None:
    screen = console()
    trials = [row for condition in overview.conditions for row in condition.trials]
    states = Counter(row["state"] for row in trials)
    states["unfinished"] = overview.unfinished_trials
    counts = ", ".join(f"{count} {state}" for state, count in sorted((+states).items()))
    say(f"{overview.manifest.name}: {overview.state}", "bold")
    say(f"Trials: {counts or 'none yet'}. {_cost(overview)}")
    has_grid = any(condition.info.grid for condition in overview.conditions)
    for condition in overview.conditions:
        if has_grid:
            say(f"\n{condition.name[0].upper()}{condition.name[1:]}", "bold underline")
        _print_condition(screen, condition, LEADERS_IN_A_GRID if has_grid else LEADERS)
    if has_grid and any(condition.summary for condition in overview.conditions):
        say("\nConditions side by side", "bold underline")
        screen.print(_comparison(overview.conditions))
    if overview.state == "interrupted":
        say("\nTo go on, give the same `consweep run` or `submit` command again.")
    if overview.state != "finished" and any(c.summary for c in overview.conditions):
        say("The answers above date from the last time that the sweep came to its end.")
    say(f"\nTables are in {overview.location}")
    say(f"  {', '.join(KEYS)}", "dim")


def _cost(overview: Overview) -> str:
    used = {"GPU-hours": overview.gpu_seconds, "core-hours": overview.core_seconds}
    hours = (f"{seconds / 3600:.3g} {unit}" for unit, seconds in used.items() if seconds)
    return f"Search time: {', '.join([duration(overview.seconds), *hours])}."


def _print_condition(screen: Console, condition: ConditionOverview, leaders: int) -> None:
    info = condition.info
    if len(condition.evidence) > 1:
        say(f"\nThe evidence for each number of clusters; {info.clusters} is taken", "bold")
        screen.print(_evidence(condition.evidence))
    if leaderboard := condition.leaderboard[:leaders]:
        how = f"{info.objective} without labels"
        if info.labels_choose:
            how = f"validation {_HEADERS[info.objective]}: labels chose the winner"
        say(f"\nBest trials, ranked by {how}", "bold")
        screen.print(_leaderboard(leaderboard, info.objective))
    if condition.summary:
        say("\nAnswers", "bold")
        screen.print(_answers(condition))
        _print_recalls(condition)
        _print_trust(condition)
    for warning in condition.warnings:
        screen.print(plain(f"Warning: {warning}", "yellow"), soft_wrap=True)


def _filled(rows: list[Row], columns: Iterable[str]) -> list[str]:
    return [column for column in columns if any(row[column] is not None for row in rows)]


def _leaderboard(rows: list[Row], objective: str) -> Table:
    first = objective if objective in _HEADERS else "objective"
    scores = _filled(rows, dict.fromkeys([first, "acc", "balanced_acc"]))
    parameters = _filled(rows, [column for column in rows[0] if column.startswith("param_")])
    methods = ["method"] if len({row["method"] for row in rows}) > 1 else []
    settings = [*methods, *parameters]
    # Broken at the underscores, so that many parameters fit in a narrow terminal.
    names = [name.removeprefix("param_").replace("_", "_\n") for name in settings]
    headers = [_HEADERS.get(name, objective).replace(" ", "\n") for name in scores]
    return table(
        ["trial", "state", *headers, *names],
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


def _shown_scores(conditions: list[ConditionOverview], rows: list[Row]) -> list[str]:
    hidden = set() if any(c.has_unequal_classes for c in conditions) else {*_OF_UNEQUAL_CLASSES}
    if all(condition.info.classifies for condition in conditions):
        hidden |= {"nmi", "ari", "recovered_ratio"}
    own = [] if all(condition.info.labels_choose for condition in conditions) else ["objective"]
    return _filled(rows, [*own, *(name for name in _HEADERS if name not in hidden)])


def _answers(condition: ConditionOverview) -> Table:
    rows = sorted(
        condition.summary,
        key=lambda row: (_SPLITS.index(row["split"]), _ANSWERS.index(row["answer"])),
    )
    scores = _shown_scores([condition], rows)
    return table(
        ["", *(_HEADERS.get(name, condition.info.objective) for name in scores)],
        ([_answer_name(row, condition), *(_with_spread(row, s) for s in scores)] for row in rows),
    )


def _comparison(conditions: list[ConditionOverview]) -> Table:
    """Each winner's repeats if it has any, since the winner itself was picked for its luck too."""
    chosen = []
    for condition in conditions:
        rows = {r["answer"]: r for r in condition.summary if r["split"] == condition.telling_split}
        if row := rows.get("repeats") or rows.get("consensus") or rows.get("winner"):
            chosen.append((condition, row))
    shown = _shown_scores(conditions, [row for _, row in chosen])
    scores = [name for name in shown if name not in ("ari", "head_acc", "medium_acc")]
    return table(
        [*conditions[0].info.grid, "", *(_HEADERS.get(name, name) for name in scores)],
        (
            [
                *map(setting, condition.info.grid.values()),
                _answer_name(row, condition),
                *(_with_spread(row, name) for name in scores),
            ]
            for condition, row in chosen
        ),
    )


def _print_recalls(condition: ConditionOverview) -> None:
    split = condition.telling_split
    rows = [row for row in condition.classes if row["split"] == split and row["recall"] is not None]
    answer = "consensus" if any(row["answer"] == "consensus" for row in rows) else "model"
    rows = sorted((row for row in rows if row["answer"] == answer), key=lambda row: row["recall"])
    if rows:
        shown = [f"{row['label']}: {row['recall']:.2f}" for row in rows]
        whose = _answer_name({**rows[0], "trial": None}, condition)
        say(f"Recall by class, lowest first ({whose}): {_first_few(shown)}")


def _evidence(rows: list[Row]) -> Table:
    columns = {"leak": "leak", "noise_leak": "leak in noise", "support": "support"}
    return table(
        ["clusters", *columns.values()],
        ([row["clusters"], *(score(row[name]) for name in columns)] for row in rows),
    )


def _print_trust(condition: ConditionOverview) -> None:
    rows = [row for row in condition.clusters if row["stability"] is not None]
    if not rows:
        return
    agreement = sum(row["agreement"] for row in condition.members) / len(condition.members)
    say(f"The members agree with the consensus on {agreement:.1%} of the samples.")
    rows.sort(key=lambda row: row["stability"])
    shown = [f"{row['cluster']}: {row['stability']:.2f} ({row['samples']:,})" for row in rows]
    say(f"Stability by cluster, lowest first, with its size: {_first_few(shown)}")


def _first_few(items: list[str]) -> str:
    return ", ".join([*items[:MOST_CLASSES_SHOWN], *(["…"] if items[MOST_CLASSES_SHOWN:] else [])])


def _answer_name(row: Row, condition: ConditionOverview) -> str:
    names = {
        "consensus": f"ensemble of {len(condition.members)}",
        "model": "saved model",
        "winner": f"winner (trial {row['trial']})",
        "repeats": "winner's repeats",
        "kmeans": "k-means",
    }
    is_plain = row["split"] == "train" and not condition.info.labels_choose
    return ("" if is_plain else f"{row['split']}: ") + names[row["answer"]]


def _with_spread(row: Row, name: str) -> str:
    spread = row[f"{name}_std"]
    return score(row[name]) + ("" if spread is None else f" ± {score(spread)}")
