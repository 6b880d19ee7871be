"""What to run next."""

import json
import shlex
from collections.abc import Iterator

from results.report.blocks import Step
from results.report.effects import MIN_EXPLAINED, Edge, importance
from results.report.material import Material
from results.report.search import spent_by_trial
from results.tables.levels import answers_level, level_sizes
from results.tables.overview import LOW_AGREEMENT, Overview
from results.tables.ranking import candidates
from results.tables.trust import LABELS_PER_CLUSTER, labels_to_narrow

LATE = 2 / 3
WORTHWHILE_GAIN = 0.005
"""If the objective rose by this after that share of the compute, the search was not done."""

FEW_TRIALS = 8
MEND = (
    "Mend the cause, and start the sweep again with a new `--out`. If trials diverged or "
    "collapsed, lower `learning_rate`."
)


def steps_for_sweep(overview: Overview) -> Iterator[Step]:
    if overview.state == "running":
        again = shlex.join(["consweep", "report", overview.location])
        yield Step("The sweep is still running. To bring this page up to date:", again)
    elif overview.state == "interrupted":
        yield Step("To go on, give the same `consweep run` or `submit` command again.")


def steps_for_condition(
    material: Material, overview: Overview, edges: list[Edge]
) -> Iterator[Step]:
    condition = material.condition
    if overview.state not in ("finished", "failed"):
        return
    if failed := [row["trial"] for row in condition.trials if row["state"] == "failed"]:
        again = ["consweep", "trial", overview.location, str(failed[0]), "--pdb"]
        yield Step("To stop in the debugger where a trial failed:", shlex.join(again))
    if material.best is None:
        yield Step(MEND)
        return
    choice = ["--condition", str(condition.number)] if condition.info.grid else []
    if condition.info.updates:  # Its trials never saw all of its rows, so none can be added.
        yield from (*_asking(material, choice), *_using(material, choice))
        return
    is_shaky = len(condition.shaky_clusters) > condition.info.clusters / 4
    is_doubtful = condition.caveat in ("noise", "no gaps") or (
        is_shaky and not condition.info.hints
    )
    if is_doubtful and not condition.evidence[1:]:
        count = condition.info.clusters
        yield Step(
            "Another number of clusters may suit the data better. In a new sweep, try:",
            f"--clusters {max(2, count // 2)}-{min(2 * count, count // 2 + 40)}",
        )
    if condition.loses_to_kmeans:
        yield Step("Try the preset `auto`. A method that trains may just need more `epochs`.")
    if edges:
        changes, method = [edge.override for edge in edges], edges[0].method
        if quota := material.space.quotas.get(method):
            changes.append(f"methods.{method}.trials={2 * quota}")
        options = ["--trials", str(_twice_the_trials(overview)), "--set", *changes]
        yield _resuming("To widen the range and keep the trials so far", overview, options)
    yield from _asking(material, choice)
    if not edges:
        yield _more_trials(material, overview)
    if any(material.space.ranges.values()) and not material.space.exhaustive:
        retrain = ["consweep", "retrain", overview.location, "--out", "NEW", *choice]
        yield Step("The winner's score includes its luck. For fresh seeds:", shlex.join(retrain))
    yield from _using(material, choice)


def _asking(material: Material, choice: list[str]) -> Iterator[Step]:
    condition, out = material.condition, material.overview.location
    if labels_to_narrow(condition):
        rows = str(min(LABELS_PER_CLUSTER * len(condition.clusters), condition.info.samples))
        ask = ["consweep", "ask", out, "--rows", rows, "--out", "hints.csv", *choice]
        yield Step("Labels for a few rows help most. To see which to label:", shlex.join(ask))


def _using(material: Material, choice: list[str]) -> Iterator[Step]:
    out = material.overview.location
    if (level := answers_level(material.condition)) and material.condition.evidence[1:]:
        other = level + 1 if level + 1 in level_sizes(material.condition) else level - 1
        finer = ["consweep", "edit", out, "level", str(other), *choice]
        yield Step("For finer or broader clusters, take another level:", shlex.join(finer))
    predict = ["consweep", "predict", out, "NEW_DATA", "--out", "answers.csv", *choice]
    yield Step("To use the saved model:", shlex.join(predict))


def _more_trials(material: Material, overview: Overview) -> Step:
    assert material.best is not None
    condition, spent = material.condition, spent_by_trial(material)
    if any(row["out_of_time"] for row in condition.trials):
        reason = "The budget ended the search. Raise any budget.gpu_hours. To go on"
        minutes = f"budget.minutes={2 * overview.seconds / 60 + 1:.0f}"
        return _resuming(reason, overview, ["--set", minutes])
    if not any(material.space.ranges[method] for method in material.methods):
        return Step("Nothing was searched, so more trials would differ only in their seeds.")
    is_cut_short = len(spent) >= overview.manifest.trials_per_condition
    if set(material.methods) <= material.space.exhaustive and not is_cut_short:
        return Step("Every combination of settings was tried, so there are no more trials to add.")
    gain = _late_gain(material, spent)
    if len(spent) < FEW_TRIALS:
        reason = "So few trials say little about the settings"
    elif gain > WORTHWHILE_GAIN:
        reason = f"The last third of the compute still gained {gain:.3f}, so more may follow"
    elif condition.members and condition.agreement < LOW_AGREEMENT:
        reason = "The members disagree, and more of them may settle the vote"
    elif step := _to_learn_what_matters(material):
        return step
    else:
        return Step(f"More trials may add little: the last third of the compute gained {gain:.3f}.")
    options, quotas = ["--trials", str(_twice_the_trials(overview))], material.space.quotas
    if set(material.methods) <= {*quotas, *material.space.exhaustive} and not is_cut_short:
        method = next(
            row["method"] for row in reversed(condition.trials) if row["method"] in quotas
        )
        method = material.best["method"] if material.best["method"] in quotas else method
        options += ["--set", f"methods.{method}.trials={2 * quotas[method]}"]
    return _resuming(f"{reason}. To add trials", overview, options)


def _to_learn_what_matters(material: Material) -> Step | None:
    """A flat search says nothing of the settings if their analysis is no better than chance."""
    assert material.best is not None
    method, trial = material.best["method"], material.best["trial"]
    found = importance(material, method)
    if not found or found.explained >= MIN_EXPLAINED:
        return None
    name = next((name for name in found.shares if name in material.parameters[trial]), None)
    if name is None:
        return None
    values = ",".join(map(json.dumps, material.space.ranges[method][name].values))
    ablate = ["consweep", "ablate", material.overview.location, f"{name}={values}"]
    reason = (
        "These trials cannot tell the settings' effects from luck. To test one on paired seeds:"
    )
    return Step(reason, shlex.join([*ablate, "--trial", str(trial), "--out", "NEW"]))


def hints_step(overview: Overview) -> Step:
    return _resuming("To apply your labels", overview, ["--hints", "hints.csv"])


def _twice_the_trials(overview: Overview) -> int:
    return 2 * max(overview.manifest.trials_per_condition, FEW_TRIALS)


def _resuming(purpose: str, overview: Overview, options: list[str]) -> Step:
    return Step(*overview.resuming(purpose, options))


def _late_gain(material: Material, spent: dict[int, float]) -> float:
    sound = sorted(candidates(material.condition.trials), key=lambda row: row["trial"])
    early = [row for row in sound if spent[row["trial"]] <= LATE * max(spent.values())] or sound[:1]
    return max(row["objective"] for row in sound) - max(row["objective"] for row in early)
