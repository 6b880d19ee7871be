"""What a cluster's machines cost by the hour."""

from collections.abc import Mapping
from dataclasses import dataclass

from orchestration.cluster.allocation import Allocation
from orchestration.cluster.capacity import Capacity
from orchestration.launching.providers import Config, worker_types
from training.core.errors import InputError, listing

ON_DEMAND_DOLLARS = {
    "m6i.xlarge": 0.19,
    "g6.xlarge": 0.80,
    "g6.12xlarge": 4.60,
    "n2-standard-4": 0.19,
    "g2-standard-4": 0.71,
    "g2-standard-48": 4.00,
}
"""Of the shipped cluster files' machines, in us-east-1 and us-central1, rounded."""


@dataclass(frozen=True)
class HourlyPrices:
    head: float
    trial: float
    """Its share of the dearest kind of worker that it could run on."""

    of_machines: dict[str, float]

    @classmethod
    def of(
        cls, config: Config, allocation: Allocation, given: Mapping[str, float]
    ) -> "HourlyPrices":
        known = {**ON_DEMAND_DOLLARS, **given}
        head = config["available_node_types"][config["head_node_type"]]
        workers = list(worker_types(config).values())
        machines = list(dict.fromkeys(map(_machine_of, [head, *workers])))
        if unknown := [machine for machine in machines if machine not in known]:
            raise InputError(
                f"No price is known for {listing(unknown)}. Give it in dollars an hour, as in "
                f"--price {unknown[0]}=1.50."
            )
        shares = [
            allocation.workers * known[_machine_of(kind)] / room
            for kind in workers
            if (room := Capacity([kind["resources"]]).room(allocation.cpus, allocation.gpus))
        ]
        used = {machine: known[machine] for machine in machines}
        return cls(known[_machine_of(head)], max(shares, default=0.0), used)


def _machine_of(kind: Config) -> str:
    node = kind["node_config"]
    return str(node.get("InstanceType") or node.get("machineType") or "machine").split("/")[-1]
