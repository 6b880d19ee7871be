"""The table of all samples, in which the reader can also label rows, and the tree that fills it."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from results.report.advice import hints_step
from results.report.blocks import Block, Step
from results.report.charts import shortened
from results.report.clusters import data_uri, group_names
from results.report.material import Material
from results.tables.levels import about_levels, answers_level
from results.tables.parquet import Row

MAX_ROWS = 50_000
MAX_NODES = 3000
BYTES_PER_ROW = 32
"""Apart from its id and its content."""

MIN_CHARACTERS = 30


@dataclass(frozen=True)
class Explorer(Block):
    kind: ClassVar[str] = "explorer"
    data: dict[str, Any]
    """What explorer.js reads."""

    step: Step | None
    """How to apply the reader's labels, if the sweep takes hints."""


@dataclass
class Node:
    row: Row
    first: int = 0
    last: int = 0
    """The places of its first and its last leaf, in the order in which the tree is listed."""

    children: list["Node"] = field(default_factory=list)


@dataclass(frozen=True)
class TreeView(Block):
    kind: ClassVar[str] = "tree"
    nodes: list[Node]
    level: int | None
    """Of the clusters. The nodes above it start open."""


def tree(material: Material) -> Iterator[Block]:
    rows, level = material.condition.tree, answers_level(material.condition)
    if len({row["level"] for row in rows}) < 2:
        return
    nodes, _ = _nested(rows)
    deepest = max(
        depth
        for depth in range(1, rows[-1]["level"] + 1)
        if depth == 1 or sum(row["level"] <= depth for row in rows) <= material.most(MAX_NODES)
    )
    caption = about_levels(material.condition)
    if deepest < rows[-1]["level"]:
        caption += f" Levels below {deepest} are left out here; the table “tree” has them."
    yield TreeView("Tree", caption, [_shortened(node, deepest) for node in nodes], level)


def _nested(rows: list[Row]) -> tuple[list[Node], dict[int, int]]:
    """Return the broadest nodes, and each leaf's place."""
    children, places = defaultdict(list), dict[int, int]()
    for row in sorted(rows, key=lambda row: -row["samples"]):
        children[row["parent"]].append(row)

    def node_of(row: Row) -> Node:
        first, below = len(places), list(map(node_of, children[row["node"]]))
        if not below:
            places[row["node"]] = first
        return Node(row, first, len(places) - 1, below)

    return list(map(node_of, children[None])), places


def _shortened(node: Node, deepest: int) -> Node:
    """A node that goes down some levels whole is shown once, as a cluster if it is one there."""
    row = node.row
    while len(node.children) == 1:
        (node,) = node.children
        row = row if node.row["cluster"] is None else node.row
    below = (_shortened(each, deepest) for each in node.children if each.row["level"] <= deepest)
    return Node(row, node.first, node.last, list(below))


def samples(material: Material) -> Iterator[Block]:
    everyone, info = material.predictions, material.condition.info
    if everyone.empty or not material.shows_samples:
        return
    contents = material.frame("contents").set_index("row")
    content = contents["text"].str.cat(contents["cells"], sep="\n", na_rep="").str.strip()
    rows = everyone.assign(
        content=everyone["row"].map(content), image=everyone["row"].map(contents["thumbnail"])
    )
    rows, remarks = _within_room(rows, material.room)
    if len(rows) < len(everyone):
        remarks.append(
            f"Of {len(everyone):,} samples, {len(rows):,} are here: those with a hint, those to "
            "label next, and random ones. `consweep query` has the rest."
        )
    _, places = _nested(material.condition.tree)
    columns = {
        **{name: rows[name] for name in ("row", "id", "cluster", "hint", "content")},
        "confidence": (100 * rows["confidence"]).round().astype("Int64"),
        "novelty": rows["novelty"].round(1),
        "ask": rows["ask_rank"].astype("Int64"),
        "place": rows["leaf"].map(places).astype("Int64"),
        "image": rows["image"].map(data_uri),
    }
    identity = json.dumps([material.overview.manifest.identity, info.grid, info.samples])
    data = {
        "columns": {
            n: json.loads(own.to_json(orient="values")) for n, own in columns.items() if own.count()
        },
        "names": {n: shortened(name) for n, name in group_names(material).items()},
        "labels": sorted(material.condition.names.values()),
        "noun": material.noun,
        "key": hashlib.sha256(identity.encode()).hexdigest()[:16],
        "needsRow": not everyone["id"].is_unique or everyone["id"].hasnans,
    }
    step = None if info.labels_choose else hints_step(material.overview)
    if step and material.condition.info.grid:
        remarks.append("Hints apply to every condition.")
    first = ["The rows that are most worth a label come first."] if step else []
    yield Explorer("All samples", " ".join([*first, *remarks]), data, step)


def _within_room(rows: pd.DataFrame, room: int) -> tuple[pd.DataFrame, list[str]]:
    """Rows are kept before their pictures and the ends of their texts."""
    rows, remarks = rows.sample(frac=1, random_state=0), []
    rows = rows.assign(
        lacks_hint=rows["hint"].isna(), is_bare=rows["content"].isna() & rows["image"].isna()
    )
    rows = rows.sort_values(["lacks_hint", "ask_rank", "is_bare"], kind="stable")
    spent = (BYTES_PER_ROW + _bytes_of(rows["id"])).cumsum()
    rows = rows[(spent <= room / 2) | ~rows["lacks_hint"]][: max(MAX_ROWS, rows["hint"].count())]
    room -= spent[rows.index].max()
    if rows["image"].count():
        fits = rows["image"].map(len, "ignore").fillna(0).cumsum() * 4 / 3 < room
        rows = rows.assign(image=rows["image"].where(fits))
        if rows["image"].hasnans:
            remarks.append(f"{rows['image'].count():,} have their picture here.")
    if (needed := _bytes_of(rows["content"]).sum()) > max(room, 0):
        most = max(MIN_CHARACTERS, int(rows["content"].str.len().mean() * room / needed))
        rows = rows.assign(content=rows["content"].str.slice(0, most))
        remarks.append(f"Only the first {most:,} characters of each are shown and searched.")
    return rows.sort_values("row"), remarks


def _bytes_of(texts: pd.Series) -> pd.Series:
    return texts.astype(object).map(lambda text: len(text.encode()), "ignore").fillna(0)
