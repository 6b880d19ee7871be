"""The order of trials, from best to worst, by their objective alone."""

from collections.abc import Iterable

from results.tables.parquet import Row


def ranked(trials: Iterable[Row]) -> list[Row]:
    """Return the scored search trials, best first. Pruned and then collapsed ones come last."""
    scored = [
        row
        for row in trials
        if row["role"] == "search" and row["state"] != "failed" and row["objective"] is not None
    ]
    return sorted(
        scored,
        key=lambda row: (
            row["collapsed"],
            row["state"] != "complete",
            not _has_weights(row),
            -row["objective"],
            row["trial"],
        ),
    )


def candidates(trials: Iterable[Row]) -> list[Row]:
    """Return the trials that may win or vote, best first.

    Those are the complete ones or, if the time ran out before any was, those it cut short.
    """
    sound = [row for row in ranked(trials) if not row["collapsed"] and _has_weights(row)]
    return [row for row in sound if row["state"] == sound[0]["state"]]


def _has_weights(row: Row) -> bool:
    return row["state"] == "complete" or row["out_of_time"]
