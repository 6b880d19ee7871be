"""Three facts about an answer: whether labels chose it, how far to trust it, and its cost."""

from results.report.blocks import Fact
from results.tables.overview import LOW_AGREEMENT, ConditionOverview, Overview
from results.tables.words import score_name

HIGH_AGREEMENT = 0.9


def labels_fact(conditions: list[ConditionOverview]) -> Fact:
    chosen = [condition.info for condition in conditions if condition.info.labels_choose]
    if chosen:
        where = f" in {len(chosen)} of the conditions" if len(chosen) < len(conditions) else ""
        trained = (
            " They were also trained on."
            if any(info.task.trains_on_labels for info in chosen)
            else ""
        )
        name = score_name(chosen[0].objective)
        return Fact(
            "Labels chose the winner", f"Trials were ranked by validation {name}{where}.{trained}"
        )
    has_labels = any(row["acc"] is not None for c in conditions for row in c.trials)
    names = " or ".join(dict.fromkeys(condition.info.objective for condition in conditions))
    rest = " The labels that were given only score the result." if has_labels else ""
    return Fact("Chosen without labels", f"Trials were ranked by {names}.{rest}")


def trust_fact(condition: ConditionOverview) -> Fact:
    if not condition.members:
        return Fact("Cannot tell", "That takes an ensemble, which is made when a search succeeds.")
    if condition.info.labels_choose:
        if condition.telling_split == "test" and condition.info.cautions:
            return Fact("Tested, with a caution", "See the warnings about the data.", "mixed")
        if condition.telling_split == "test":
            return Fact("Tested", "The test split had no part in choosing the answer.", "good")
        flatters = "The validation split chose the winner, so its scores flatter. Give --test."
        return Fact("Not tested", flatters, "mixed")
    if condition.looks_like_noise:
        return Fact(
            "Low", "These clusters are hardly better separated than those of noise.", "poor"
        )
    if len(condition.members) == 1:
        return Fact("Unconfirmed", "Only one trial voted.", "mixed")
    shaky, agreement = len(condition.shaky_clusters), condition.agreement
    recurring = (
        f"{shaky} of the clusters {'does' if shaky == 1 else 'do'} not" if shaky else "all clusters"
    )
    detail = (
        f"The members agree on {agreement:.0%} of the samples, and {recurring} recur in other good "
        "trials. That shows stable groups, which need not be the ones you are after."
    )
    if agreement < LOW_AGREEMENT or shaky > condition.info.clusters / 2:
        return Fact("Low", detail, "poor")
    is_high = agreement >= HIGH_AGREEMENT and not shaky and not condition.loses_to_kmeans
    return Fact("High", detail, "good") if is_high else Fact("Moderate", detail, "mixed")


def cost_fact(overview: Overview) -> Fact:
    return Fact(overview.cost, f"Trials: {overview.trial_counts}.")
