"""What the driver makes of the autoscaler's status. tests/cluster has the real autoscaler."""

from types import SimpleNamespace

import pytest

from orchestration.cluster import nodes, ray_internals, session
from orchestration.cluster.allocation import Allocation
from orchestration.cluster.launches import Launches

ONE_GPU = Allocation(1, 4, 1.0, 3)


def status(starting=(), joined=()):
    def of_type(**names):
        return SimpleNamespace(ray_node_type_name="gpu", **names)

    return SimpleNamespace(
        pending_nodes=[of_type(instance_id=name) for name in starting],
        active_nodes=[of_type(node_id=name) for name in joined],
        **dict.fromkeys(("idle_nodes", "failed_nodes", "pending_launches", "failed_launches"), ()),
    )


def test_only_a_node_that_goes_without_joining_has_failed_and_a_success_clears_the_count():
    launches, counts = Launches({"gpu": 4}, lambda _: ""), []
    steps = [("ab", "h"), ("b", "h"), ("bc", "hB"), ("c", "hB"), ("", "hB")]
    for starting, joined in steps:
        launches.update(status(starting, joined))
        counts.append(len(launches.failures))
    assert counts == [0, 1, 1, 0, 1]
    launches.update(status("de", "hB"))
    assert launches.starting_gpus == 8


def test_the_cause_is_found_when_two_nodes_fail_at_once():
    failed = "2026-01-01 10:00:01,000\tINFO log_timer.py -- Setup commands failed [LogTimer=5ms]"
    gave_up = "2026-01-01 10:00:02,000\tERR updater.py -- Error message: SSH command failed."
    log = "\n".join(["error: no such package", failed, gave_up, failed, gave_up, ""])
    assert "said:\n  error: no such package\n" in Launches({}, lambda _: log).set_up_error()


def test_failed_launches_end_the_demand_also_while_another_node_works(monkeypatch):
    head = {"Alive": True, "Resources": {ray_internals.HEAD: 1}}
    worker = {"Alive": True, "Resources": {"CPU": 4, "GPU": 1}}
    monkeypatch.setattr(nodes.ray, "nodes", lambda: [head, worker])
    monkeypatch.setattr(nodes, "_on_head", lambda *_: "")
    cluster = nodes.Cluster({})
    assert "2 more worker(s)" in cluster.shortage(ONE_GPU, 3, wait_minutes=1e-3)
    for starting in ("abc", ""):
        cluster.launches.update(status(starting))
    with pytest.raises(nodes.NodesUnavailable, match="3 nodes in a row"):
        cluster.shortage(ONE_GPU, 3, wait_minutes=20)
    assert cluster.room(ONE_GPU) == 1


@pytest.mark.parametrize(("share", "is_enlarged"), [(0.5, False), (1.2, True)])
def test_a_private_rays_object_store_holds_the_data(monkeypatch, share, is_enlarged):
    monkeypatch.setattr(ray_internals, "object_store_range", lambda: (3 * 2**30, 5 * 2**30))
    data_bytes = int(share * 3 * 2**30)
    assert ((session._object_store_bytes(data_bytes) or 0) > data_bytes) == is_enlarged
