"""The levels of a condition's tree, in words."""

from collections import Counter

from results.tables.overview import ConditionOverview
from results.tables.words import listed


def level_sizes(condition: ConditionOverview) -> dict[int, int]:
    return dict(sorted(Counter(row["level"] for row in condition.tree).items()))


def answers_level(condition: ConditionOverview) -> int | None:
    return next((row["level"] for row in condition.tree if row["cluster"] is not None), None)


def about_levels(condition: ConditionOverview) -> str:
    sizes, taken = level_sizes(condition), answers_level(condition)
    if len(sizes) < 2:
        return ""
    counts = listed(f"{count:,}" for count in sizes.values())
    said = f"The clusters are level {taken} of a tree, whose levels have {counts} groups."
    if len(weighed := [row["clusters"] for row in condition.evidence]) > 1:
        said += (
            f" Without labels, of {min(weighed)} to {max(weighed)} clusters, "
            f"{condition.info.clusters} has the most support."
        )
    good = {row["clusters"] for row in condition.evidence if row.get("is_good")}
    others = [
        f"level {n} ({size} groups)" for n, size in sizes.items() if size in good and n != taken
    ]
    return f"{said} Also good: {listed(others)}." if others else said
