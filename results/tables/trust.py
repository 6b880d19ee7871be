"""How far to trust a condition's answer, in a word and a sentence."""

from typing import NamedTuple

from results.tables.overview import (
    HIGH_CONFIDENCE,
    LOW_AGREEMENT,
    LOW_CONFIDENCE,
    ConditionOverview,
)

HIGH_AGREEMENT = 0.9


class Trust(NamedTuple):
    level: str
    detail: str
    tone: str = "plain"


def trust_in(condition: ConditionOverview) -> Trust:
    if not condition.members:
        return Trust("Cannot tell", "That takes an ensemble, which is made when a search succeeds.")
    if condition.info.labels_choose:
        if condition.telling_split == "test" and condition.info.cautions:
            return Trust("Tested, with a caution", "See the warnings about the data.", "mixed")
        if condition.telling_split == "test":
            return Trust("Tested", "The test split had no part in choosing the answer.", "good")
        flatters = "The validation split chose the winner, so its scores flatter. Give --test."
        return Trust("Not tested", flatters, "mixed")
    if condition.looks_like_noise:
        return Trust(
            "Low", "These clusters are hardly better separated than those of noise.", "poor"
        )
    if (expected := condition.expected_accuracy) is not None:
        return _calibrated_trust(expected, has_rival=condition.answer("runner_up") is not None)
    if len(condition.members) == 1:
        return Trust("Unconfirmed", "Only one trial voted.", "mixed")
    shaky, agreement = len(condition.shaky_clusters), condition.agreement
    recurring = (
        f"{shaky} of the clusters {'does' if shaky == 1 else 'do'} not" if shaky else "all clusters"
    )
    detail = (
        f"On average, a member agrees with the answer on {agreement:.0%} of the samples, and "
        f"{recurring} recur in other good trials. That shows stable groups, which need not be the "
        "ones you are after."
    )
    if agreement < LOW_AGREEMENT or shaky > condition.info.clusters / 2:
        return Trust("Low", detail, "poor")
    is_high = agreement >= HIGH_AGREEMENT and not shaky and not condition.loses_to_kmeans
    return Trust("High", detail, "good") if is_high else Trust("Moderate", detail, "mixed")


def _calibrated_trust(expected: float, *, has_rival: bool) -> Trust:
    detail = (
        f"On data with known groups, answers like this one are right on about {expected:.0%} of "
        "the samples. The clearest groups need not be the ones you are after."
    )
    if expected < LOW_CONFIDENCE:
        return Trust("Low", detail, "poor")
    is_high = expected >= HIGH_CONFIDENCE and not has_rival
    return Trust("High", detail, "good") if is_high else Trust("Moderate", detail, "mixed")
