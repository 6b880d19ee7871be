"""The first screen: the answer, how it was chosen, how far to trust it, and what it cost."""

from collections import Counter

import numpy as np

from results.overview import LOW_AGREEMENT, ConditionOverview, Overview
from results.report.advice import steps_for_condition, steps_for_sweep
from results.report.blocks import Fact, Verdict
from results.report.charts import shortened
from results.report.effects import edges
from results.report.material import Material
from results.words import SCORE_NAMES, score

HIGH_AGREEMENT = 0.9
MOST_GRID_WARNINGS = 6
MOST_WARNING_LETTERS = 400


def condition_verdict(material: Material, overview: Overview) -> Verdict:
    condition, at_edge = material.condition, edges(material)
    facts = {"Labels": _labels([condition]), "Trust": _trust(condition)}
    warnings = [shortened(text, MOST_WARNING_LETTERS) for text in (*condition.warnings, *at_edge)]
    steps = list(steps_for_condition(material, overview, at_edge=bool(at_edge)))
    if not condition.info.grid:
        facts["Cost"] = _cost(overview)
        warnings, steps = [*_about_state(overview), *warnings], [*steps_for_sweep(overview), *steps]
    return Verdict(*_answer(material, overview), facts, warnings, steps)


def grid_verdict(overview: Overview, verdicts: list[Verdict]) -> Verdict:
    """`verdicts` are of the first conditions, which the page shows in full."""
    conditions = overview.conditions
    keys = " and ".join(conditions[0].info.grid)
    answered = sum(bool(condition.summary) for condition in conditions)
    detail = f"Each has a search and an ensemble of its own. {answered} have their answer."
    if conditions[len(verdicts) :]:
        detail += f" The first {len(verdicts)} are shown in full; `consweep query` has the rest."
    trusts = [_trust(condition) for condition in conditions]
    counts = Counter(fact.headline for fact in trusts)
    tone = next(t for t in ("poor", "mixed", "plain", "good") if t in {f.tone for f in trusts})
    by_count = "; ".join(f"{name.lower()} in {count}" for name, count in counts.most_common())
    trust = Fact(
        "It varies" if len(counts) > 1 else trusts[0].headline, f"By condition: {by_count}.", tone
    )
    pairs = zip(conditions, verdicts, strict=False)
    warnings = [f"In {shortened(c.name)}: {text}" for c, own in pairs for text in own.warnings]
    if rest := warnings[MOST_GRID_WARNINGS:]:
        warnings[MOST_GRID_WARNINGS:] = [f"{len(rest)} more are shown with their conditions."]
    return Verdict(
        f"{len(conditions)} conditions compared by {keys}",
        detail,
        {"Labels": _labels(conditions), "Trust": trust, "Cost": _cost(overview)},
        [*_about_state(overview), *warnings],
        list(steps_for_sweep(overview)),
    )


def _about_state(overview: Overview) -> list[str]:
    if overview.state in ("finished", "failed"):
        return []
    is_stale = any(condition.summary for condition in overview.conditions)
    rest = "Its answer dates from when it last ended." if is_stale else "The ranking may change."
    return [f"The sweep is {overview.state}. {rest}"]


def _answer(material: Material, overview: Overview) -> tuple[str, str]:
    condition, best = material.condition, material.best
    if not condition.summary or best is None:
        return _without_answer(material, overview)
    info, members = condition.info, len(condition.members)
    if info.classifies:
        headline = f"A classifier of {info.clusters:,} classes, trained on {info.samples:,} samples"
        sizes = ""
    else:
        counts = np.array([row["samples"] for row in condition.clusters if row["samples"]])
        headline = f"{info.samples:,} samples fall into {len(counts):,} clusters"
        sizes = f"They hold {counts.min():,} to {counts.max():,} samples each. "
        if np.ptp(counts) == 0:
            sizes = f"Each holds {counts[0]:,} samples. "
    if len(weighed := [row["clusters"] for row in condition.evidence]) > 1:
        sizes += f"Of {min(weighed)} to {max(weighed)} clusters, this number has most support. "
    searched = sum(row["role"] == "search" for row in condition.trials)
    source = "combines all" if members == searched else f"combines {members} of the"
    source = source if members > 1 else "is the best of"
    how = f"The answer {source} {searched:,} trials." if searched > 1 else "Only one trial was run."
    return headline, f"{sizes}{how} The best is {material.described(best)}.{_accuracy(material)}"


def _without_answer(material: Material, overview: Overview) -> tuple[str, str]:
    trials = material.condition.trials
    if best := material.best:
        standing = f"{material.described(best)}, with a {material.objective} of"
        return "No final answer yet", f"The best so far is {standing} {score(best['objective'])}."
    if overview.state in ("running", "interrupted"):
        return "No answer yet", "No trial has ended with a usable result so far."
    if trials and all(row["state"] == "failed" for row in trials):
        return "No answer: every trial failed", "The causes are listed under Search."
    return "No answer: no trial was usable", "Each failed, collapsed or ran out of time."


def _accuracy(material: Material) -> str:
    info, split = material.condition.info, material.condition.telling_split
    column = info.objective if info.labels_choose else "acc"
    for answer, whose in (("consensus", "Its"), ("model", "The saved model's"), ("winner", "Its")):
        row, baseline = material.answer(answer, split), material.answer("kmeans", split)
        if row and row[column] is not None:
            whose = "The answer's" if answer == "consensus" else whose
            where = "against the labels" if split == "train" else f"on the {split} split"
            has_baseline = baseline and baseline[column] is not None
            rival = f", and k-means' is {baseline[column]:.1%}" if baseline and has_baseline else ""
            return f" {whose} {SCORE_NAMES[column]} {where} is {row[column]:.1%}{rival}."
    return ""


def _labels(conditions: list[ConditionOverview]) -> Fact:
    chosen = [condition.info for condition in conditions if condition.info.labels_choose]
    if chosen:
        where = f" in {len(chosen)} of the conditions" if len(chosen) < len(conditions) else ""
        trained = " They were also trained on." if any(info.classifies for info in chosen) else ""
        name = SCORE_NAMES[chosen[0].objective]
        return Fact(
            "Labels chose the winner", f"Trials were ranked by validation {name}{where}.{trained}"
        )
    has_labels = any(row["acc"] is not None for c in conditions for row in c.trials)
    names = " or ".join(dict.fromkeys(condition.info.objective for condition in conditions))
    rest = " The labels that were given only score the result." if has_labels else ""
    return Fact("Chosen without labels", f"Trials were ranked by {names}.{rest}")


def _trust(condition: ConditionOverview) -> Fact:
    if not condition.members:
        return Fact("Cannot tell", "That takes an ensemble, which is made when a search succeeds.")
    if condition.info.labels_choose:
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


def _cost(overview: Overview) -> Fact:
    return Fact(overview.cost, f"Trials: {overview.trial_counts}.")
