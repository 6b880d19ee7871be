"""How a model's outputs stand for the clusters, which the user may have edited since its fit."""

from pydantic import BaseModel

EVERY_OUTPUT = -1


class Grouping(BaseModel):
    """A sample gets the head's best output, its nearest leaf, and that leaf's cluster."""

    outputs: list[int]
    """Of each leaf. One that `update` added has EVERY_OUTPUT, as the head does not know it."""

    clusters: list[int]
    """Of each leaf."""

    columns: int
    """One more than the highest number that a cluster has had. Numbers are never used twice."""

    names: dict[int, str] = {}
    titles: dict[int, str] = {}

    def name_of(self, cluster: int) -> str | None:
        return self.names.get(cluster) or self.titles.get(cluster)

    @classmethod
    def plain(cls, count: int) -> "Grouping":
        return cls(outputs=list(range(count)), clusters=list(range(count)), columns=count)
