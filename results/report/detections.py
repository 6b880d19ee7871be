"""A detector's sections: its boxes on a few images, and its scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from results.report import charts
from results.report.blocks import Block, Listing
from results.report.clusters import data_uri
from results.report.material import Material
from results.tables import score_tables
from results.tables.words import score, score_name

MIN_CONFIDENCE = 0.5
MAX_PICTURES = 6
MAX_BOXES = 200
MAX_CLASSES = 200
_SCORES = ("ap", "ap50", "ap75")


@dataclass(frozen=True)
class Pictures(Block):
    kind: ClassVar[str] = "pictures"
    pictures: list[dict[str, Any]]
    colours: dict[str, str]
    """Of the classes that are drawn."""


def boxes(material: Material) -> Iterator[Block]:
    split = material.condition.telling_split
    samples = material.frame("samples").query("example == @split")[: material.most(MAX_PICTURES)]
    if samples.empty:
        return
    known = {row["label"]: charts.colour(row["position"]) for row in material.condition.classes}
    rows = material.predictions.query("split == @split")
    rows = rows[rows["truth"].notna() | (rows["confidence"] >= MIN_CONFIDENCE)]
    rows = rows[rows["row"].isin(samples["row"])].assign(name=rows["label"].fillna(rows["truth"]))
    pictures = [_picture(s, rows[rows["row"] == s.row], known) for s in samples.itertuples()]
    caption = (
        f"Evenly spaced images of the {split} split. Solid boxes were found with a confidence of "
        f"at least {MIN_CONFIDENCE}, and dashed ones are the annotations."
    )
    drawn = {charts.shortened(name, 40): known[name] for name in known if name in {*rows["name"]}}
    yield Pictures("Boxes", caption, pictures, drawn)


def _picture(sample: Any, rows: pd.DataFrame, colours: dict[str, str]) -> dict[str, Any]:
    drawn = [
        {
            "x": box.x_min,
            "y": box.y_min,
            "width": round(box.x_max - box.x_min, 2),
            "height": round(box.y_max - box.y_min, 2),
            "colour": colours[box.name],
            "is_found": not pd.isna(box.confidence),
            "note": charts.shortened(box.name)
            + (", annotated" if pd.isna(box.confidence) else f", {box.confidence:.2f}"),
        }
        for box in rows[:MAX_BOXES].itertuples()
    ]
    return {
        "name": charts.shortened(next(iter(rows["id"]), f"row {sample.row}")),
        "image": data_uri(sample.thumbnail),
        "width": sample.width,
        "height": sample.height,
        "boxes": drawn,
    }


def scores(material: Material) -> Iterator[Block]:
    condition, split = material.condition, material.condition.telling_split
    if not condition.summary:
        return
    caption = (
        "Average precision, as a mean over the classes. AP50 counts a box that overlaps an object "
        "by an IoU of 0.5, AP75 asks for 0.75, and AP is the mean from 0.5 to 0.95."
    )
    yield Listing("All answers", caption, score_tables.answers(condition))
    rows = [row for row in condition.classes if (row["answer"], row["split"]) == ("winner", split)]
    rows = sorted(rows, key=lambda row: -row["training_samples"])[: material.most(MAX_CLASSES)]
    table = score_tables.TextTable(
        ["class", "training boxes", *map(score_name, _SCORES)],
        [
            [charts.shortened(row["label"]), str(row["training_samples"])]
            + [score(row[name]) for name in _SCORES]
            for row in rows
        ],
    )
    yield Listing("By class", f"The winner, on the {split} split.", table)
