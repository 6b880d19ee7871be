"""Five named groups in a table, of which the last two lie near each other."""

import numpy as np
import pandas as pd

from support import run_here

NAMES = np.array(["ash", "beech", "cedar", "elm", "fir"])
CENTRES = np.vstack([12 * np.eye(4, 6), [0, 0, 0, 12, 9, 0]])


def trees(rows=300, seed=0):
    kinds = np.arange(rows) % 5
    x = CENTRES[kinds] + np.random.default_rng(seed).normal(size=(rows, 6))
    frame = pd.DataFrame(x).add_prefix("size").assign(id=[f"t{n}" for n in range(rows)])
    return frame, NAMES[kinds]


TABLE, TRUTH = trees()
SWEEP = {
    "data": {"path": "unused"},
    "methods": {"kmeans": {"search": {"preprocessing": {"choice": ["raw", "range", "robust"]}}}},
}


def sweep(clusters=5, trials=2, out="out", **options):
    options = {"data": TABLE, "clusters": clusters, "trials": trials, "out": out, **options}
    return run_here(SWEEP, **options)


def hints_for(*names, each=4):
    return {f"t{n}": TRUTH[n] for n in range(5 * each) if TRUTH[n] in names}


def clusters_of(result):
    return result.predictions["cluster"].to_numpy()


def number_of(result, name):
    return int(np.bincount(clusters_of(result)[name == TRUTH]).argmax())


def check_tree(result):
    """Each level divides all rows, a node's children divide it, and one level is the clusters."""
    tree, rows = result.tree.set_index("node"), result.predictions
    assert tree.index.is_unique
    assert set(tree.groupby("level")["samples"].sum()) == {len(rows)}
    below = tree.groupby("parent")["samples"].sum()
    assert below.to_dict() == tree["samples"][tree["level"] < tree["level"].max()].to_dict()
    assert rows["leaf"].value_counts().to_dict() == tree["samples"].drop(below.index).to_dict()
    assert not tree.duplicated(["level", "title"]).any()
    nodes = rows["leaf"]
    while tree["cluster"][nodes].isna().all():
        nodes = nodes.map(tree["parent"])
    assert tree["cluster"][nodes].tolist() == rows["cluster"].tolist()
    clusters = result.clusters.set_index("cluster")
    assert (
        rows["name"].tolist()
        == clusters["label"].fillna(clusters["title"])[rows["cluster"]].tolist()
    )
