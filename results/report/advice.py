"""What to run next."""

import shlex
from collections.abc import Iterator

from results import layout
from results.overview import LOW_AGREEMENT, Overview
from results.report.blocks import Step
from results.report.material import Material
from results.report.search import spent_by_trial
from results.store import Store

LATE = 2 / 3
"""A winner that came after this share of the compute suggests that the search was not done."""

FEW_TRIALS = 8


def steps_for_sweep(overview: Overview) -> Iterator[Step]:
    if overview.state == "running":
        again = shlex.join(["consweep", "report", overview.location])
        yield Step("The sweep is still running. To bring this page up to date:", again)
    elif overview.state == "interrupted":
        yield Step("Resume the sweep, from the folder where it was started:", _resume(overview))


def steps_for_condition(material: Material, overview: Overview, *, at_edge: bool) -> Iterator[Step]:
    condition = material.condition
    if overview.state not in ("finished", "failed"):
        return
    if material.best is None:
        yield Step(
            "Mend the cause, and start the sweep again with a new --out. If trials diverged or "
            "collapsed, lower learning_rate."
        )
        return
    if condition.looks_like_noise or len(condition.shaky_clusters) > condition.info.clusters / 4:
        count = condition.info.clusters
        yield Step(
            "Another number of clusters may suit the data better. In a new sweep, try:",
            f"--clusters {max(2, count // 2)}-{min(2 * count, count // 2 + 40)}",
        )
    if at_edge:
        yield Step("Widen the range whose edge was best, if the setting allows, in a new sweep.")
    yield from _more_trials(material, overview)
    choice = ["--condition", str(condition.number)] if condition.info.grid else []
    predict = ["consweep", "predict", overview.location, "NEW_DATA", "--out", "answers.csv"]
    yield Step("To use the saved model:", shlex.join([*predict, *choice]))


def _more_trials(material: Material, overview: Overview) -> Iterator[Step]:
    assert material.best is not None
    condition, spent = material.condition, spent_by_trial(material)
    planned = overview.manifest.trials_per_condition
    share = spent[material.best["trial"]] / max(*spent.values(), 1e-9)
    if any(row["out_of_time"] for row in condition.trials):
        minutes = f"budget.minutes={2 * overview.seconds / 60 + 1:.0f}"
        reason = "The budget ended the search. To give it more time (or raise budget.gpu_hours):"
        yield Step(reason, _resume(overview, "--set", minutes))
        return
    if len(spent) < FEW_TRIALS:
        reason = "So few trials can neither search well nor confirm each other"
    elif share > LATE:
        reason = "The best trial came late, so a better one may follow"
    elif condition.members and condition.agreement < LOW_AGREEMENT:
        reason = "The members disagree, and more of them may settle the vote"
    else:
        yield Step(
            f"More trials would likely add little: the best came at {share:.0%} of the compute."
        )
        return
    more = _resume(overview, "--trials", str(max(2 * planned, 2 * FEW_TRIALS)))
    yield Step(f"{reason}. To add trials, from the folder where it was started:", more)


def _resume(overview: Overview, *options: str) -> str:
    file = Store(overview.location).location_of(layout.SWEEP_FILE)
    return shlex.join(["consweep", "run", file, "--out", overview.location, *options])
