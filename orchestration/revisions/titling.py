"""Adds to an answer what follows from its tree: the table of nodes, and the clusters' titles."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from orchestration.revisions.answer import Answer, rows_like, with_columns
from results.tables.parquet import Row
from training.answer.grouping import Grouping
from training.answer.hints.questions import Questions
from training.answer.model_file import with_grouping
from training.answer.titles import distinct, level_titles

ROUNDS_OF_QUESTIONS = (20, 100)
"""The report lists the rows that `ask` picks by default, and then those of a larger round."""


def with_tree(answer: Answer, grouping: Grouping) -> Answer:
    """The model gets this grouping. A cluster that has a title keeps it."""
    clusters, predictions = answer.tables["clusters"], answer.tables["predictions"]
    numbers = clusters["cluster"].to_pylist()
    kept = {
        n: title for n, title in zip(numbers, clusters["title"].to_pylist(), strict=True) if title
    }
    nodes = list(_nodes(answer, grouping, kept))
    titles = {node["cluster"]: node["title"] for node in nodes if node["cluster"] is not None}
    grouping = grouping.model_copy(update={"titles": titles})
    for node in nodes:
        node["title"] = grouping.names.get(node["cluster"], node["title"])
    names = pa.array(map(grouping.name_of, range(grouping.columns)), pa.string())
    is_new = clusters["is_new"].fill_null(False)
    tables = {
        "tree": rows_like(answer.tables["tree"], nodes, predictions),
        "clusters": with_columns(clusters, title=list(map(titles.get, numbers)), is_new=is_new),
        "predictions": with_columns(
            predictions, name=names.take(predictions["cluster"]), ask_rank=_ask_ranks(answer)
        ),
    }
    return replace(
        answer, model=with_grouping(answer.model, grouping), tables=answer.tables | tables
    )


def questions_about(answer: Answer) -> Questions:
    assert answer.leaves is not None
    rows = answer.trained
    clusters, leaves, confidence = (
        rows[name].to_numpy() for name in ("cluster", "leaf", "confidence")
    )
    return Questions(
        clusters, leaves, confidence, rows["hint"].is_valid().to_numpy(), answer.leaves
    )


def _nodes(answer: Answer, grouping: Grouping, kept: dict[int, str]) -> Iterator[Row]:
    """Leaves have their own numbers as nodes, and the nodes above them are numbered after those."""
    assert answer.leaves is not None
    tree, clusters, rows = answer.leaves.tree, np.array(grouping.clusters), answer.trained
    sizes = np.bincount(rows["leaf"], minlength=len(clusters))
    usual = rows.select(["leaf", "row", "novelty"]).sort_by("novelty").to_pandas()
    exemplars = usual.groupby("leaf")["row"].first()
    by_size = tree.living[np.argsort(-sizes[tree.living], kind="stable")]
    parents, above, unused = np.zeros(len(clusters), int), list[Row](), len(clusters)
    for level, groups in enumerate(tree.levels):
        largest = by_size[np.unique(groups[by_size], return_index=True)[1]]
        fallbacks = [f"like row {exemplars[leaf]}" for leaf in largest]
        titles = level_titles(answer.leaves, groups, parents, fallbacks)
        is_only_child = np.bincount(parents[largest])[parents[largest]] == 1
        for group in np.flatnonzero(is_only_child) if above else ():
            titles[group] = above[parents[largest[group]]]["title"]
        numbers = (
            clusters[largest].tolist()
            if level == tree.level_of(clusters)
            else [None] * len(largest)
        )
        titles = distinct(titles, {n: kept[own] for n, own in enumerate(numbers) if own in kept})
        samples = np.bincount(groups[tree.living], sizes[tree.living]).astype(int)
        nodes = largest if level == len(tree.levels) - 1 else unused + np.arange(len(largest))
        above = [
            {"node": nodes[n], "parent": above[parents[leaf]]["node"] if above else None}
            | {"level": level + 1, "samples": samples[n], "title": titles[n], "cluster": numbers[n]}
            for n, leaf in enumerate(largest)
        ]
        parents, unused = groups, unused + len(largest)
        yield from above


def _ask_ranks(answer: Answer) -> pa.Array:
    questions, predictions = questions_about(answer), answer.tables["predictions"]
    asked = np.concatenate(list(map(questions.rows_to_ask, ROUNDS_OF_QUESTIONS)))
    rows = answer.trained["row"].to_numpy()[list(dict.fromkeys(asked.tolist()))]
    ranks = np.zeros(len(predictions), int)
    ranks[np.searchsorted(predictions["row"], rows)] = 1 + np.arange(len(rows))
    return pa.array(ranks, mask=ranks == 0)
