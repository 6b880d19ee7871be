"""Brings the model and the tables in line with an edit."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orchestration.revisions.answer import Answer, rows_like, with_columns
from orchestration.revisions.edits import Draft
from orchestration.revisions.titling import with_tree
from results.tables.parquet import Tables
from results.tables.ranking import candidates
from results.tables.schemas import SCORES
from training.answer.cluster_profiles.samples import examples_among
from training.clustering.consensus import better_half, stability
from training.clustering.metrics import label_scores, living_size_scores
from training.core.dataset import UNLABELLED


def edited_answer(draft: Draft, tables: Tables, condition: int) -> Answer:
    answer = replace(
        draft.answer,
        tables=draft.answer.tables | {"predictions": _predictions(draft)},
        leaves=draft.stored,
        revision=draft.revision,
    )
    changed = {"clusters": _clusters(draft, answer, tables, condition)}
    if draft.regrouped:
        changed |= {
            "features": _features(draft),
            "samples": with_examples(answer),
            **scores_of(answer),
        }
    return with_tree(replace(answer, tables=answer.tables | changed), draft.grouping)


def _predictions(draft: Draft) -> pa.Table:
    old, grouping = draft.answer.tables["predictions"], draft.grouping
    names = pa.array(map(grouping.names.get, range(grouping.columns)), pa.string())
    labels, before = names.take(draft.assignments), old["cluster"].to_numpy()
    # Other columns cite clusters too. A merged one is now the cluster that has its rows.
    moved = np.arange(grouping.columns)
    for gone in draft.regrouped.difference(np.unique(draft.assignments).tolist()):
        moved[gone] = draft.assignments[before == gone][0]
    suggested = pa.array(moved).take(old["suggested"])
    return with_columns(
        old,
        cluster=draft.assignments,
        label=labels,
        leaf=draft.leaves,
        hint=pc.if_else(draft.is_hinted, labels, None),
        runner_up=pa.array(moved).take(old["runner_up"]),
        suggested=pc.if_else(pc.equal(suggested, draft.assignments), None, suggested),
    )


def _clusters(draft: Draft, answer: Answer, tables: Tables, condition: int) -> pa.Table:
    old, assignments = answer.tables["clusters"], answer.trained["cluster"].to_numpy()
    before = {row["cluster"]: row for row in old.to_pylist()}
    trials = better_half(candidates(tables.of_condition("trials", condition).to_pylist()))
    stable: dict[int, float] = {}
    if draft.regrouped and trials:
        others = [
            tables.read_trial("assignments", r["trial"])["cluster"].to_numpy() for r in trials
        ]
        seen = assignments[: len(others[0])]  # The trials lack the rows of an update.
        stable = {n: own for n, own in enumerate(stability(seen, others)) if own}
    sizes, rows = np.bincount(assignments), []
    for number in np.flatnonzero(sizes).tolist():
        row = before.get(number, {"cluster": number, "is_new": draft.is_new(number)})
        row |= {"samples": sizes[number], "label": draft.grouping.names.get(number)}
        renewed = {"stability": stable.get(number), "title": None}
        rows.append(row | renewed if number in draft.regrouped else row)
    return rows_like(old, rows, answer.trained)


def _features(draft: Draft) -> pa.Table:
    old, stored = draft.answer.tables["features"], draft.stored
    kept, clusters = old.filter(~pc.field("cluster").isin(draft.regrouped)), draft.grouping.clusters
    rows = stored.features(np.array(clusters))
    new = rows_like(
        old, [row for row in rows if row["cluster"] in draft.regrouped], draft.answer.trained
    )
    return pa.concat_tables([kept, new]).sort_by("cluster")


def with_examples(answer: Answer) -> pa.Table:
    """Without the data, an example must be a sample whose text or picture is stored."""
    samples = answer.tables["samples"]
    if not len(samples):
        return samples
    own = answer.trained.take(pc.index_in(samples["row"], answer.trained["row"].combine_chunks()))
    has_content = pc.or_(samples["text"].is_valid(), samples["thumbnail"].is_valid()).to_numpy()
    examples = examples_among(
        own["cluster"].to_numpy(),
        own["confidence"].to_numpy(),
        np.stack(samples["embedding"].to_numpy()),
        has_content | ~has_content.any(),
    )
    return with_columns(samples, **examples)


def scores_of(answer: Answer) -> dict[str, pa.Table]:
    """What only the data could score again is cleared: the objective, and the model's scores."""
    trained, classes = answer.trained, answer.tables["classes"].to_pylist()
    own = [row for row in classes if (row["answer"], row["split"]) == ("consensus", "train")]
    names = pa.array([row["label"] for row in own], pa.string())
    labels = pc.index_in(trained["truth"], names).fill_null(UNLABELLED).to_numpy()
    labels = np.where(trained["hint"].is_valid(), UNLABELLED, labels)
    assignments, sizes = (
        trained["cluster"].to_numpy(),
        np.array([r["training_samples"] for r in own]),
    )
    scores = label_scores(assignments, labels, sizes) | living_size_scores(assignments)
    for row, recall in zip(own, scores.get("class_recall", ()), strict=False):
        row["recall"] = recall
    summary, cleared = (
        answer.tables["summary"].to_pylist(),
        dict.fromkeys((*SCORES, "class_recall")),
    )
    for row in summary:
        if row["answer"] == "model":
            row |= cleared
        elif (row["answer"], row["split"]) == ("consensus", "train"):
            row |= cleared | scores
    rows = {"summary": summary, "classes": [row for row in classes if row["answer"] != "model"]}
    return {name: pa.Table.from_pylist(rows[name], answer.tables[name].schema) for name in rows}
