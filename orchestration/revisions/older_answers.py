"""Gives leaves to an answer of format 1 or 2. Without the data, each cluster is one leaf."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from orchestration.revisions.answer import Answer, with_columns
from results.tables.parquet import Row, Tables
from training.answer.leaves import Leaves
from training.answer.model_file import grouping_of
from training.answer.stored_leaves import StoredLeaves
from training.answer.titles import TERMS
from training.answer.tree import Tree


def with_leaves(answer: Answer, tables: Tables) -> Answer:
    if answer.leaves:
        return answer
    predictions, clusters = answer.tables["predictions"], answer.tables["clusters"]
    features = answer.tables["features"].to_pylist()
    titles = [
        _title(row for row in features if row["cluster"] == n)
        for n in clusters["cluster"].to_pylist()
    ]
    changed = {
        "predictions": with_columns(
            predictions, leaf=pc.coalesce(predictions["leaf"], predictions["cluster"])
        ),
        "clusters": with_columns(clusters, title=titles),
    }
    answer, owners = (
        replace(answer, tables=answer.tables | changed),
        np.array(grouping_of(answer.model).clusters),
    )
    votes = (
        tables.read_trial("assignments", trial)["cluster"].to_numpy()
        for trial in answer.tables["ensemble"]["trial"].to_pylist()
    )
    of_rows = answer.trained["leaf"].to_numpy()
    leaves = Leaves.of(of_rows, np.zeros((len(of_rows), 0), int), np.zeros((len(owners), 0)), votes)
    return replace(answer, leaves=StoredLeaves(leaves, Tree.grown(leaves, owners), []))


def _title(features: Iterable[Row]) -> str | None:
    terms = (
        row["feature"].strip("“”")
        if row["feature"].startswith("“")
        else f"{row['feature']} about {row['mean']:.3g}"
        for row in sorted(features, key=lambda row: -abs(row["difference"]))[:TERMS]
    )
    return ", ".join(terms) or None
