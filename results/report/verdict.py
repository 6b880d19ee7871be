"""A condition's first screen: its answer in plain words, warnings, and what to run next."""

from results.report.advice import steps_for_condition, steps_for_sweep
from results.report.blocks import Verdict
from results.report.charts import shortened
from results.report.clusters import card_anchor, largest_groups
from results.report.effects import edges
from results.report.facts import cost_fact, labels_fact, trust_fact
from results.report.material import Material
from results.tables.overview import Overview
from results.tables.ranking import candidates
from results.tables.warnings import warnings_about
from results.tables.words import score, score_name

MAX_WARNING_LETTERS = 400


def condition_verdict(material: Material, overview: Overview) -> Verdict:
    condition, at_edge = material.condition, edges(material, overview.manifest.limits)
    facts = {"Labels": labels_fact([condition]), "Trust": trust_fact(condition)}
    found = (*warnings_about(condition), *_about_data(material), *map(str, at_edge))
    warnings = [shortened(text, MAX_WARNING_LETTERS) for text in found]
    steps = list(steps_for_condition(material, overview, at_edge))
    if not condition.info.grid:
        facts["Cost"] = cost_fact(overview)
        warnings, steps = [*about_state(overview), *warnings], [*steps_for_sweep(overview), *steps]
    words = _answer(material) if condition.summary else _without_answer(material, overview)
    links = {f"cluster {n}": card_anchor(material, n) for n in condition.shaky_clusters}
    has_groups = condition.summary and condition.info.task.has_assignments
    groups = largest_groups(material) if has_groups else []
    return Verdict(*words, facts, warnings, steps, links, groups)


def about_state(overview: Overview) -> list[str]:
    if overview.state in ("finished", "failed"):
        return []
    is_stale = any(condition.summary for condition in overview.conditions)
    rest = "Its answer dates from when it last ended." if is_stale else "The ranking may change."
    return [f"The sweep is {overview.state}. {rest}"]


def _about_data(material: Material) -> list[str]:
    skipped = len(material.frame("skipped"))
    what = "sample(s)" if material.condition.info.task.has_assignments else "annotation(s)"
    unread = f"{skipped:,} {what} could not be read. The table “skipped” says why."
    return [*([unread] if skipped else []), *material.condition.info.cautions]


def _answer(material: Material) -> tuple[str, str]:
    condition, info = material.condition, material.condition.info
    classes = f"{info.clusters:,} class{'es' * (info.clusters > 1)}"
    headline = f"A {info.task.product} of {classes}, trained on {info.samples:,} samples"
    sentences = []
    if not info.task.trains_on_labels:
        counts = material.predictions.query("split == 'train'")["cluster"].value_counts()
        headline = f"{info.samples:,} samples fall into {len(counts):,} clusters"
    if len(weighed := [row["clusters"] for row in condition.evidence]) > 1:
        span = f"{min(weighed)} to {max(weighed)}"
        sentences.append(f"Of {span} clusters, {info.clusters} has the most support.")
    sentences += [shortened(text, 2 * MAX_WARNING_LETTERS) for text in info.updates[-1:]]
    sentences += [_origin(material), _accuracy(material)]
    if log := info.revision.log:
        sentences.append(f"This is revision {len(log)}: {shortened(log[-1], MAX_WARNING_LETTERS)}")
    return headline, " ".join(filter(None, sentences))


def _origin(material: Material) -> str:
    """By the table `ensemble`: a resumed search may have found a better trial since."""
    condition, members = material.condition, len(material.condition.members)
    number = max(condition.members, key=lambda row: (row["agreement"], row["weight"]))["trial"]
    closest = material.described(next(row for row in condition.trials if row["trial"] == number))
    usable = candidates(condition.trials)
    kind = "complete trials" if usable[0]["state"] == "complete" else "trials that were cut short"
    if members == 1:
        of_many = f", of {len(usable):,} {kind}" if usable[1:] else ""
        return f"The answer comes from {closest} alone{of_many}."
    count = "all" if members == len(usable) else f"{members} of the"
    return f"The answer combines {count} {len(usable):,} {kind}, and is closest to {closest}."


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
    where = "against the labels" if split == "train" else f"on the {split} split"
    rival = (material.answer("kmeans", split) or {}).get(column)
    beside = "" if rival is None else f"; k-means reaches {rival:.1%}"
    for answer, whose in (
        ("consensus", "ensemble"),
        ("model", "saved model"),
        ("winner", "winner"),
    ):
        if (value := (material.answer(answer, split) or {}).get(column)) is not None:
            return f"The {whose}'s {score_name(column)} {where} is {value:.1%}{beside}."
    return ""
