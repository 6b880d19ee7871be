"""How many workers a cluster has room for, with the nodes that its autoscaler may add."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Node = Mapping[str, float]


@dataclass(frozen=True)
class Capacity:
    """The resources of the nodes that are fixed, and of those that can be added."""

    fixed: Sequence[Node]
    addable: Sequence[tuple[Node, int]] = ()
    """Each node type's resources, and its cap."""

    max_added: int = 0

    @classmethod
    def of(cls, config: Mapping[str, Any], head: Node, workers: Sequence[Node]) -> "Capacity":
        """From the autoscaler's configuration, or from the live nodes if that does not tell."""
        most, addable = config.get("max_workers", 0), []
        for name, kind in config.get("available_node_types", {}).items():
            cap = kind.get("max_workers", 0 if name == config.get("head_node_type") else most)
            if cap and most and kind.get("resources", {}).get("CPU"):
                addable.append((kind["resources"], cap))
        return cls([head], addable, most) if addable else cls([head, *workers])

    def room(self, cpus: int, gpus: float) -> int:
        """For workers that each hold this much."""
        return self._most(lambda node: _fitting(node, cpus, gpus))

    def max_of(self, resource: str) -> int:
        return self._most(lambda node: int(node.get(resource, 0)))

    def fills_every_kind(self, cpus: int, gpus: float) -> bool:
        """Whether each kind of node holds as many workers as it would if they had one CPU."""
        kinds = [*self.fixed, *(node for node, _ in self.addable)]
        return all(_fitting(node, cpus, gpus) == _fitting(node, 1, gpus) for node in kinds)

    def _most(self, amount_on: Callable[[Node], int]) -> int:
        total, left = sum(map(amount_on, self.fixed)), self.max_added
        for node, cap in sorted(self.addable, key=lambda kind: -amount_on(kind[0])):
            total += amount_on(node) * min(cap, left)
            left -= min(cap, left)
        return total


def _fitting(node: Node, cpus: int, gpus: float) -> int:
    """A fraction of a GPU cannot be spread over two cards."""
    by_cpus = node.get("CPU", 0) // cpus
    return int(min(by_cpus, node.get("GPU", 0) * int(1 / gpus + 1e-9)) if gpus else by_cpus)
