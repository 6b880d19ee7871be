"""From a clustering and the hints to the answer's groups."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from training.answer.accuracy import MIN_CHECKS, Accuracy, MarginModel
from training.answer.hints.classifier import HintClassifier, margins_of
from training.answer.hints.labels import Hints
from training.answer.hints.similarity import Similarity
from training.clustering.metrics import contingency

ANCHORS = 8
ANCHORS_PER_CORRECTION = 10
MAX_COUNTERWEIGHT = 600
SURER_SHARE = 0.7
DOMINANT_SHARE = 2 / 3
DOUBT_MARGIN = 0.5
"""A hint looks mistaken if, without it, another label would lead its own by this much."""


@dataclass(frozen=True)
class Groups:
    assignments: np.ndarray
    confidence: np.ndarray
    names: Mapping[int, str] = field(default_factory=dict)
    accuracy: Accuracy | None = None
    """Measured on the hints, if there are enough."""

    suggestions: Mapping[int, int] = field(default_factory=dict)
    """For each row whose hint looks mistaken, the group that it looks like."""


class Roles(NamedTuple):
    """A mask over the hints for each."""

    is_correction: np.ndarray
    """It was picked because the answer had it wrong."""

    teaches: np.ndarray
    """If not, it holds only for its own row."""


def with_hints(
    start: Groups, edited: Collection[int], hints: Hints, roles: Roles, similarity: Similarity
) -> Groups:
    """Each label becomes a group. A cluster of `start` that no hints claim stays as it is.

    `edited` are the clusters that the user merged or split.
    """
    ordinary = hints.at(roles.teaches & ~roles.is_correction)
    examples = _with_anchors(ordinary, start, edited, hints.rows)
    learned = _learned(start, edited, examples, len(ordinary.rows), similarity)
    corrections = hints.at(roles.teaches & roles.is_correction)
    if len(corrections.rows):
        examples = examples + corrections + _counterweight(learned, corrections, hints.rows)
        learned = _learned(start, edited, examples, len(ordinary.rows), similarity)
    return _with_own_hints(learned, hints)


def _learned(
    start: Groups, edited: Collection[int], examples: Hints, checks: int, similarity: Similarity
) -> Groups:
    """The first `checks` examples are the user's own. Labels are numbered after the clusters."""
    if not len(examples.rows):
        return start
    table = _hints_by_cluster(examples, start.assignments)
    classifier, is_claimed = HintClassifier(similarity, examples), _is_claimed(table, start)
    first, rows = len(table), np.flatnonzero(is_claimed[start.assignments])
    groups, margins = start.assignments.copy(), np.zeros(len(start.assignments))
    # An edit says that a cluster's rows belong together, so only its own labels divide it.
    is_barred = (table == 0) & np.isin(np.arange(first), list(edited))[:, None]
    for part in np.array_split(rows, len(rows) // classifier.rows_at_once + 1):
        scores = np.where(is_barred[start.assignments[part]], -1, classifier.scores(part))
        groups[part], margins[part] = first + scores.argmax(axis=1), margins_of(scores)
    is_own = classifier.checked < checks
    checked, left_out = classifier.checked[is_own], classifier.left_out[is_own]
    confidence, accuracy = start.confidence.copy(), None
    is_open = ~np.isin(np.arange(len(groups)), examples.rows[:checks])
    if is_open.any() and (model := _margin_model(examples, checked, left_out, groups - first)):
        confidence[rows] = model.confidence(margins[rows])
        is_learned = groups >= first
        accuracy = model.accuracy(margins[is_open & is_learned], confidence[is_open & ~is_learned])
    names = {**start.names, **dict(enumerate(examples.names, first))}
    suggestions = _suggestions(examples, checked, left_out, groups, is_claimed, start)
    return Groups(groups, confidence, names, accuracy, suggestions)


def _counterweight(before: Groups, corrections: Hints, hinted: np.ndarray) -> Hints:
    """The user let most rows stand, so some of the surer ones are examples too."""
    rows = np.setdiff1d(np.flatnonzero(np.isin(before.assignments, list(before.names))), hinted)
    surer = rows[np.argsort(-before.confidence[rows])][: round(SURER_SHARE * len(rows))]
    count = min(ANCHORS_PER_CORRECTION * len(corrections.rows), MAX_COUNTERWEIGHT)
    chosen = np.random.default_rng(0).permutation(surer)[:count]
    return Hints.of(chosen.tolist(), [before.names[group] for group in before.assignments[chosen]])


def _with_own_hints(groups: Groups, hints: Hints) -> Groups:
    """Each hinted row gets its hint, and groups with one name become one."""
    first = max([groups.assignments.max(), *groups.names]) + 1
    names = {**groups.names, **dict(enumerate(hints.names, first))}
    last = {name: number for number, name in names.items()}
    joined = np.arange(first + len(hints.names))
    joined[list(names)] = [last[name] for name in names.values()]
    assignments, confidence = joined[groups.assignments], groups.confidence.copy()
    assignments[hints.rows], confidence[hints.rows] = first + hints.classes, 1
    suggestions = {row: int(joined[group]) for row, group in groups.suggestions.items()}
    names = {number: name for name, number in last.items()}
    return Groups(assignments, confidence, names, groups.accuracy, suggestions)


def _hints_by_cluster(hints: Hints, assignments: np.ndarray) -> np.ndarray:
    shape = (int(assignments.max()) + 1, len(hints.names))
    return contingency(assignments[hints.rows], hints.classes, shape)


def _with_anchors(
    hints: Hints, start: Groups, edited: Collection[int], hinted: np.ndarray
) -> Hints:
    """A cluster that the user has named or edited is itself a label for its surest rows."""
    rows, labels, random = hints.rows.tolist(), hints.labels, np.random.default_rng(0)
    table = _hints_by_cluster(hints, start.assignments)
    for cluster in sorted({*start.names, *edited}.intersection(np.unique(start.assignments))):
        own, name = table[cluster], start.names.get(cluster)
        if name is None and own.sum() > 1 and own.max() >= DOMINANT_SHARE * own.sum():
            name = hints.names[own.argmax()]
        if name is not None:
            members = np.setdiff1d(np.flatnonzero(start.assignments == cluster), hinted)
            surest = members[np.argsort(-start.confidence[members])][: (len(members) + 1) // 2]
            anchors = random.permutation(surest)[:ANCHORS].tolist()
            rows, labels = rows + anchors, labels + [name] * len(anchors)
    return Hints.of(rows, labels)


def _is_claimed(table: np.ndarray, start: Groups) -> np.ndarray:
    """A cluster's only hint is a stray if its label has a better home, and clusters are spare."""
    counts = table.sum(axis=1)
    if table.shape[1] >= len(np.unique(start.assignments)):
        return counts > 0
    # Squared, so that one hint does not draw a label away from where it has several.
    clusters, labels = linear_sum_assignment(table**2, maximize=True)
    is_home = np.isin(np.arange(len(table)), clusters[table[clusters, labels] > 0])
    return (counts > 1) | is_home


def _suggestions(
    hints: Hints,
    checked: np.ndarray,
    left_out: np.ndarray,
    groups: np.ndarray,
    is_claimed: np.ndarray,
    start: Groups,
) -> dict[int, int]:
    rows, first = hints.rows[checked], len(is_claimed)
    leads = left_out.max(axis=1) - left_out[np.arange(len(rows)), hints.classes[checked]]
    is_stray = ~is_claimed[start.assignments[rows]]
    suggested = np.where(is_stray, groups[rows], first + left_out.argmax(axis=1))
    is_doubted = is_stray | (leads > DOUBT_MARGIN)
    return dict(zip(rows[is_doubted].tolist(), suggested[is_doubted].tolist(), strict=True))


def _margin_model(
    hints: Hints, checked: np.ndarray, left_out: np.ndarray, answers: np.ndarray
) -> MarginModel | None:
    """`answers` are each row's label, or negative. A label's only hint cannot be predicted."""
    classes, counts = hints.classes[checked], np.bincount(hints.classes)
    is_fair = (counts[classes] > 1) & (answers[hints.rows[checked]] >= 0)
    if is_fair.sum() < MIN_CHECKS or len(counts) < 2:
        return None
    classes, left_out = classes[is_fair], left_out[is_fair]
    return MarginModel.fit(margins_of(left_out), left_out.argmax(axis=1) == classes)
