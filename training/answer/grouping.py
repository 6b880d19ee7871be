"""How a model's outputs stand for the clusters, which the user may have edited since its fit."""

from pydantic import BaseModel


class Grouping(BaseModel):
    """A sample gets the head's best output, its nearest leaf, and that leaf's cluster."""

    outputs: list[int]
    """Of each leaf."""

    clusters: list[int]
    """Of each leaf."""

    columns: int
    """One more than the highest number that a cluster has had. Numbers are never used twice."""

    names: dict[int, str] = {}

    @classmethod
    def plain(cls, count: int) -> "Grouping":
        return cls(outputs=list(range(count)), clusters=list(range(count)), columns=count)
