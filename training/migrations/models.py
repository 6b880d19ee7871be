"""Gives a model of format 1 or 2 its schema. A sweep of those formats gets it from its model."""

from typing import Any

from training.data.embedding.reduction import SPACED_WORD
from training.data.schema import Origin, Schema, TableSchema, ViewLayout
from training.migrations.manifests import schema_of_rules


def upgraded(described: dict[str, Any]) -> dict[str, Any]:
    """From the description in a model's file to that of format 3."""
    if "options" not in described:  # A detector reads only images.
        return described
    options, layout = dict(described["options"]), described["layout"]
    schema = Schema(**schema_of_rules(options.pop("rules", 1)))
    schema.views = [ViewLayout.model_validate(view) for view in layout.get("views", ())]
    schema.embedded = [Origin(**each["origin"]) for each in described.get("embedders", ())]
    for each in described.get("embedders", ()):
        if each.get("kind") == "words":
            each["spec"]["pattern"] = SPACED_WORD
    _set_per_cent(schema.views, described["scaling"])
    ids = list(described.get("id_columns", ()))
    names = [[column.name for column in view.columns] for view in schema.views if view.columns]
    names += [list(origin.columns) for origin in schema.embedded if origin.is_whole_view]
    text = [name for origin in schema.embedded for name in origin.columns]
    schema.tables = [
        TableSchema(columns=columns, id=next(iter(ids[n:] or ids), None), keys=ids, text=text)
        for n, columns in enumerate(filter(None, names) if names else [[]] * bool(ids))
    ]
    layout = layout | {"views": schema.views, "keeps_depth": schema.keeps_depth}
    return described | {"options": options, "layout": layout, "data_schema": schema}


def _set_per_cent(views: list[ViewLayout], scaling: dict[str, Any] | None) -> None:
    """45% was read as 45 from text, and as 0.45 from a workbook."""
    means = dict(zip(scaling["kept"], scaling["centre"], strict=True)) if scaling else {}
    start = 0
    for view in views:
        feature = start
        for column in view.columns or ():
            is_share = abs(means.get(feature, 0)) <= 1 or view.name.endswith((".xlsx", ".xlsm"))
            column.per_cent = 1 if column.unit == "%" else 100 if is_share else None
            feature += column.width
        start += view.width
