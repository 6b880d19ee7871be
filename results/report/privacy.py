"""Takes from a sweep's tables all that tells of a single sample, for a report that is shared."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from results.tables.overview import ConditionOverview, Overview
from results.tables.parquet import Row

MIN_GROUP = 10
"""The title and the means of a smaller group would give its samples away."""

_OF_A_SAMPLE = {"predictions": ["id"], "samples": ["text", "thumbnail", "example"]}


def without_samples(
    overview: Overview, tables: dict[str, pa.Table]
) -> tuple[Overview, dict[str, pa.Table]]:
    kept = {name: _cleared(table, _OF_A_SAMPLE.get(name, [])) for name, table in tables.items()}
    sizes = {
        (c.number, r["cluster"]): r["samples"] for c in overview.conditions for r in c.clusters
    }
    features = tables["features"].to_pylist()
    is_common = [
        _rows_behind(row, sizes.get((row["condition"], row["cluster"]), 0)) >= MIN_GROUP
        for row in features
    ]
    kept["features"] = tables["features"].filter(pa.array(is_common, pa.bool_()))
    return replace(overview, conditions=list(map(_without_samples, overview.conditions))), kept


def _rows_behind(feature: Row, size: int) -> float:
    return size * feature["mean"] if feature["feature"].startswith("“") else size


def _cleared(table: pa.Table, names: list[str]) -> pa.Table:
    for name in set(names).intersection(table.column_names):
        place = table.schema.get_field_index(name)
        table = table.set_column(place, name, pc.if_else(False, table[name], None))
    return table


def _without_samples(condition: ConditionOverview) -> ConditionOverview:
    """The description of the data and the trials' errors can quote ids and values."""

    def titled(row: Row) -> Row:
        return row if row["samples"] >= MIN_GROUP else row | {"title": None}

    level = max((row["level"] for row in condition.tree if row["cluster"] is not None), default=0)
    errors = [row["error"] and row["error"].partition(":")[0] for row in condition.trials]
    return replace(
        condition,
        info=condition.info.model_copy(update={"data": condition.info.data[:1], "updates": []}),
        trials=[
            r | {"error": e, "traceback": None}
            for r, e in zip(condition.trials, errors, strict=True)
        ],
        clusters=list(map(titled, condition.clusters)),
        tree=[titled(row) for row in condition.tree if row["level"] <= level],
        doubted_hints=[],
    )
