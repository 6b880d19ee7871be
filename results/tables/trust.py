"""How far to trust a condition's answer, in a word and a few sentences."""

import math
from typing import NamedTuple

from results.tables.overview import CAVEATS_THAT_CAP, ConditionOverview, Estimate

LOW_ESTIMATE = 0.65
HIGH_LOWER_END = 0.8
NARROW_ENOUGH = 0.06
LABELS_PER_CLUSTER = 5
DEVIATIONS_IN_RANGE = 2.56
"""An 80% range is so many standard deviations wide."""


class Trust(NamedTuple):
    level: str
    detail: str
    tone: str = "plain"


def trust_in(condition: ConditionOverview) -> Trust:
    if not condition.members:
        return Trust("Cannot tell", "That takes an ensemble, which is made when a search succeeds.")
    if condition.info.labels_choose:
        return _of_held_out_labels(condition)
    if (estimate := condition.estimate) is None:
        return Trust("Cannot tell", "This answer has no estimate yet. The same `run` adds one.")
    how = "without labels. The clearest groups need not be the ones you are after"
    if estimate.origin == "hints":
        how = "from hints that each were left out in turn"
    detail = f"{_in_words(estimate)}, {how}."
    if more := labels_to_narrow(condition):
        detail += (
            f" About {more:,} {'more ' * bool(condition.info.hints)}labels would halve the range."
        )
    if estimate.acc < LOW_ESTIMATE or condition.caveat in CAVEATS_THAT_CAP:
        return Trust("Low", detail, "poor")
    has_doubt = condition.caveat or condition.answer("runner_up") or condition.loses_to_kmeans
    is_high = estimate.low >= HIGH_LOWER_END and not has_doubt
    return Trust("High", detail, "good") if is_high else Trust("Moderate", detail, "mixed")


def labels_to_narrow(condition: ConditionOverview) -> int:
    """How many more would halve the range, or 0 if it is narrow already."""
    estimate, hints = condition.estimate, condition.info.hints
    if estimate is None or condition.info.labels_choose:
        return 0
    if (width := estimate.high - estimate.low) < NARROW_ENOUGH:
        return 0
    # Without labels, as many as a random sample would need. The range then narrows as 1/√n.
    variance = estimate.acc * (1 - estimate.acc)
    needed = (
        4 * hints
        if estimate.origin == "hints"
        else variance * (2 * DEVIATIONS_IN_RANGE / width) ** 2
    )
    more = max(needed, LABELS_PER_CLUSTER * len(condition.clusters)) - hints
    return max(0, min(10 * math.ceil(more / 10), condition.info.samples - hints))


def _in_words(estimate: Estimate) -> str:
    ends = f"{estimate.low:.0%} to {estimate.high:.0%}"
    return f"The estimated accuracy is {estimate.acc:.0%} (80% range: {ends})"


def _of_held_out_labels(condition: ConditionOverview) -> Trust:
    estimate = f" {_in_words(condition.estimate)}." if condition.estimate else ""
    if condition.telling_split == "test" and condition.info.cautions:
        return Trust(
            "Tested, with a caution", f"See the warnings about the data.{estimate}", "mixed"
        )
    if condition.telling_split == "test":
        return Trust(
            "Tested", f"The test split had no part in choosing the answer.{estimate}", "good"
        )
    flatters = "The validation split chose the winner, so its scores flatter. Give --test."
    return Trust("Not tested", flatters + estimate, "mixed")
