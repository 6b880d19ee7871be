"""Three facts about an answer: whether labels chose it, how far to trust it, and its cost."""

from results.report.blocks import Fact
from results.tables.overview import ConditionOverview, Overview
from results.tables.trust import trust_in
from results.tables.words import score_name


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
    if hints := max(condition.info.hints for condition in conditions):
        guided = f"Hints for {hints:,} rows made the answer, and those rows are never scored."
        return Fact("Guided by hints", f"Trials were ranked by {names}. {guided}{rest}")
    return Fact("Chosen without labels", f"Trials were ranked by {names}.{rest}")


def trust_fact(condition: ConditionOverview) -> Fact:
    return Fact(*trust_in(condition))


def cost_fact(overview: Overview) -> Fact:
    return Fact(overview.cost, f"Trials: {overview.trial_counts}.")
