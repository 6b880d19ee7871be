"""What a user should be warned of in a condition's trials and its answer."""

from results.tables.overview import LOW_AGREEMENT, LOW_STABILITY, ConditionOverview, failure_reasons
from results.tables.parquet import Row
from results.tables.words import cluster_name, counted, listed

LOW_MODEL_AGREEMENT = 0.85
MAX_NAMED = 8


def warnings_about(condition: ConditionOverview) -> list[str]:
    found = [f"Of the trials, {reason}" for reason in failure_reasons(condition.trials)]
    if collapsed := sum(bool(row["collapsed"]) for row in condition.trials):
        found.append(f"{collapsed} of the trials collapsed; they neither win nor vote.")
    if cut := sum(row["out_of_time"] for row in condition.trials):
        found.append(f"The time budget cut {cut} of the trials short.")
    found += _about_the_structure(condition) + _about_the_hints(condition)
    for row in condition.summary:
        if row["answer"] == "consensus" and row["split"] == "train":
            found += _doubts_about(condition, row)
        if row["answer"] == "runner_up":
            found.append(
                f"Another answer is about as likely, and differs on {1 - row['agreement']:.0%} "
                "of the samples. It is the column runner_up of the predictions. A few labels "
                "would settle it: see `consweep ask`."
            )
        if row["answer"] == "model" and (row["agreement"] or 1) < LOW_MODEL_AGREEMENT:
            found.append(
                f"The saved model follows the consensus on only {row['agreement']:.0%} of the "
                "samples. For these samples, use the table of predictions."
            )
    for winner in {row["trial"] for row in condition.summary if row["answer"] == "winner"}:
        found += _missing_repeats_of(condition, winner)
    return found


def _about_the_structure(condition: ConditionOverview) -> list[str]:
    if condition.caveat == "discrete columns":
        names = (condition.answer("consensus") or {})["repeated_columns"]
        columns = listed(f"'{name}'" for name in names)
        return [
            f"The clusters mostly repeat the values of {columns}, and no other column goes "
            "with them. To look for other groups, list that under data.ignore."
        ]
    another = "Another number may suit it; --clusters takes a range such as 2-10."
    texts = {
        "noise": f"At {condition.info.clusters} clusters the data shows little or no structure: "
        f"they are hardly better separated than in noise. {another}",
        "no gaps": "The data has structure, but no clear gaps between these clusters, so their "
        f"borders are uncertain. {another}",
    }
    return [texts[condition.caveat]] if condition.caveat else []


def _about_the_hints(condition: ConditionOverview) -> list[str]:
    shown = [
        f"{row['id']} is '{row['hint']}' but looks like "
        f"'{cluster_name(row['suggested'], condition.names.get(row['suggested']))}'"
        for row in condition.doubted_hints[:MAX_NAMED]
    ]
    count, rest = (
        counted(len(condition.doubted_hints), "hint"),
        "; …" * (len(condition.doubted_hints) > MAX_NAMED),
    )
    kept = "Each is kept as you gave it. The column `suggested` of the predictions marks them."
    return [f"Check {count}: {'; '.join(shown)}{rest}. {kept}"] if shown else []


def _missing_repeats_of(condition: ConditionOverview, winner: int) -> list[str]:
    done = sum(
        row["repeat_of"] == winner and row["state"] == "complete" for row in condition.trials
    )
    missing = f"Only {done} of the winner's {condition.info.repeats} repeats are complete."
    return [missing] if done < condition.info.repeats else []


def _doubts_about(condition: ConditionOverview, consensus: Row) -> list[str]:
    if condition.info.task.trains_on_labels:
        never = f"The answer never predicts {consensus['empty_clusters']} of the classes."
        return [never] if consensus["empty_clusters"] else []
    doubts = []
    if empty := consensus["empty_clusters"]:
        doubts.append(f"The consensus leaves {empty} of {condition.info.clusters} clusters empty.")
    if condition.loses_to_kmeans:
        doubts.append(f"Plain k-means has a better {condition.info.objective} than this answer.")
    if condition.info.is_calibrated or condition.info.hints or condition.info.revision.edited:
        return doubts
    if len(condition.members) == 1:
        doubts.append("Only one trial voted, so no other confirms it. Run more trials.")
    elif consensus["agreement"] < LOW_AGREEMENT:
        doubts.append(
            f"On average, a member agrees with the answer on only {consensus['agreement']:.0%} "
            "of the samples. Do not rely on these clusters."
        )
    if shaky := [f"cluster {number}" for number in condition.shaky_clusters]:
        rest = [f"{len(shaky) - MAX_NAMED} more"] if shaky[MAX_NAMED:] else []
        doubts.append(
            f"Stability is below {LOW_STABILITY} for {listed([*shaky[:MAX_NAMED], *rest])}, "
            "which other good trials split or join."
        )
    return doubts
