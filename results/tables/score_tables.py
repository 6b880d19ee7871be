"""The tables of scores that both `show` and the report print."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from results.storage.manifest import ConditionInfo
from results.tables.overview import ConditionOverview, state_of
from results.tables.parquet import Row
from results.tables.words import SCORE_NAMES, score, score_name, setting

_OF_UNEQUAL_CLASSES = (
    *("head_acc", "medium_acc", "tail_acc", "recovered_ratio"),
    *("knn_balanced_acc", "linear_balanced_acc"),
)
_SPLITS = ("train", "validation", "test", "transfer")
_ANSWERS = ("consensus", "model", "runner_up", "winner", "repeats", "kmeans")


class TextTable(NamedTuple):
    headers: list[str]
    rows: list[list[str]]


def filled(rows: list[Row], columns: Iterable[str]) -> list[str]:
    return [column for column in columns if any(row.get(column) is not None for row in rows)]


def leaderboard(rows: list[Row], info: ConditionInfo) -> TextTable:
    objective, further = info.objective, info.further_objectives
    first = objective if objective in SCORE_NAMES else "objective"
    scores = filled(rows, dict.fromkeys([first, *further, "acc", "balanced_acc"]))
    parameters = filled(rows, [column for column in rows[0] if column.startswith("param_")])
    settings = [*(["method"] if len({row["method"] for row in rows}) > 1 else []), *parameters]
    headers = [objective if name == "objective" else score_name(name) for name in scores]
    return TextTable(
        ["trial", "state", *headers, *(name.removeprefix("param_") for name in settings)],
        [
            [
                str(row["trial"]),
                state_of(row),
                *(score(row[name]) for name in scores),
                *(setting(row[name]) for name in settings),
            ]
            for row in rows
        ],
    )


def shown_scores(conditions: list[ConditionOverview], rows: list[Row]) -> list[str]:
    hidden = set() if any(c.has_unequal_classes for c in conditions) else {*_OF_UNEQUAL_CLASSES}
    if all(condition.info.task.trains_on_labels for condition in conditions):
        hidden |= {"nmi", "ari", "recovered_ratio"}
    own = [] if all(condition.info.labels_choose for condition in conditions) else ["objective"]
    return filled(rows, [*own, *(name for name in SCORE_NAMES if name not in hidden)])


def answers(condition: ConditionOverview) -> TextTable:
    rows = sorted(
        condition.summary,
        key=lambda row: (_SPLITS.index(row["split"]), _ANSWERS.index(row["answer"])),
    )
    scores = shown_scores([condition], rows)
    return TextTable(
        ["", *(SCORE_NAMES.get(name, condition.info.objective) for name in scores)],
        [[answer_name(row, condition), *(_with_spread(row, s) for s in scores)] for row in rows],
    )


def compared_answers(conditions: list[ConditionOverview]) -> list[tuple[ConditionOverview, Row]]:
    """Each winner's repeats if it has any. The winner's own score is biased by its selection."""
    chosen = []
    for condition in conditions:
        rows = {r["answer"]: r for r in condition.summary if r["split"] == condition.telling_split}
        if row := rows.get("repeats") or rows.get("consensus") or rows.get("winner"):
            chosen.append((condition, row))
    return chosen


def comparison(conditions: list[ConditionOverview]) -> TextTable:
    chosen = compared_answers(conditions)
    shown = shown_scores(conditions, [row for _, row in chosen])
    scores = [name for name in shown if name not in ("ari", "head_acc", "medium_acc")]
    return TextTable(
        [*conditions[0].info.grid, "", *(SCORE_NAMES.get(name, name) for name in scores)],
        [
            [
                *map(setting, condition.info.grid.values()),
                answer_name(row, condition),
                *(_with_spread(row, name) for name in scores),
            ]
            for condition, row in chosen
        ],
    )


def clusters(rows: list[Row]) -> TextTable:
    cells: dict[str, Callable[[Any], str]] = {
        "cluster": str,
        "label": lambda name: name or "",
        "title": lambda title: title or "",
        "samples": "{:,}".format,
        "stability": score,
    }
    if any(row.get("is_new") for row in rows):
        cells["is_new"] = lambda is_new: "yes" if is_new else ""
    shown = filled(rows, cells)
    return TextTable(
        [{"label": "name", "is_new": "new"}.get(column, column) for column in shown],
        [[cells[column](row[column]) for column in shown] for row in rows],
    )


def evidence(rows: list[Row]) -> TextTable:
    columns = {"leak": "leak", "noise_leak": "leak in noise", "support": "support"}
    return TextTable(
        ["clusters", *columns.values()],
        [[str(row["clusters"]), *(score(row[name]) for name in columns)] for row in rows],
    )


def answer_name(row: Row, condition: ConditionOverview) -> str:
    names = {
        "consensus": f"ensemble of {len(condition.members)}"
        + (", revised" if condition.info.hints or condition.info.revision.edited else ""),
        "model": "saved model",
        "runner_up": "runner-up",
        "winner": f"winner (trial {row['trial']})",
        "repeats": "mean of the seeds" if condition.info.has_spread else "winner's repeats",
        "kmeans": "k-means",
    }
    is_plain = row["split"] == "train" and not condition.info.labels_choose
    return ("" if is_plain else f"{row['split']}: ") + names[row["answer"]]


def _with_spread(row: Row, name: str) -> str:
    spread = row[f"{name}_std"]
    return score(row[name]) + ("" if spread is None else f" ± {score(spread)}")
