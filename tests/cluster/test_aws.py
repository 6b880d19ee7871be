"""The AWS files, against moto's stand-ins for CloudFormation, IAM and EC2."""

import yaml
from ray.autoscaler._private.aws.node_provider import AWSNodeProvider
from ray.autoscaler._private.commands import _bootstrap_config
from ray.autoscaler._private.util import prepare_config, validate_config

from orchestration.allocation import Allocation
from orchestration.capacity import Capacity
from search_spaces.schema import Resources

from support import ROOT


def written():
    return yaml.safe_load((ROOT / "cluster.yaml").read_text())


def test_it_passes_rays_validation_and_declares_what_its_machines_have(storage):
    validate_config(prepare_config(written()))
    undeclared = written()
    for kind in undeclared["available_node_types"].values():
        kind["resources"] = {}
    found = AWSNodeProvider.fillout_available_node_types_resources(undeclared)
    for name in ("one_gpu", "four_gpus"):
        declared = written()["available_node_types"][name]["resources"]
        assert declared.items() <= found["available_node_types"][name]["resources"].items()


def test_ray_sets_it_up_and_launches_and_terminates_each_kind_of_node(storage):
    storage.client("cloudformation").create_stack(
        StackName="consweep",
        TemplateBody=(ROOT / "examples/cluster/aws-account.yaml").read_text(),
        Parameters=[{"ParameterKey": "Bucket", "ParameterValue": "made-by-the-stack"}],
        Capabilities=["CAPABILITY_NAMED_IAM"],
    )
    storage.client().head_bucket(Bucket="made-by-the-stack")
    config, ec2 = _bootstrap_config(written(), no_config_cache=True), storage.client("ec2")

    (group,) = ec2.describe_security_groups(GroupNames=["ray-autoscaler-consweep"])[
        "SecurityGroups"
    ]
    assert [rule["ToPort"] for rule in group["IpPermissions"] if rule["IpRanges"]] == [22]
    capacity = Capacity.of(config, config["available_node_types"]["head"]["resources"], [])
    assert Allocation.of(Resources(), capacity, trials=20) == Allocation(1, 4, 1, 8)

    provider, found = AWSNodeProvider(config["provider"], config["cluster_name"]), {}
    image = ec2.describe_images()["Images"][0]["ImageId"]  # moto lacks AWS's public parameters.
    for name, kind in config["available_node_types"].items():
        (node,) = provider.create_node(kind["node_config"] | {"ImageId": image}, {}, 1).values()
        node.reload()
        found[name] = (node.instance_lifecycle, node.iam_instance_profile["Arn"].split("/")[-1])
    assert found == {
        "head": (None, "consweep-head"),
        "one_gpu": ("spot", "consweep-worker"),
        "four_gpus": ("spot", "consweep-worker"),
    }
    provider.terminate_nodes(provider.non_terminated_nodes({}))
    machines = [m for each in ec2.describe_instances()["Reservations"] for m in each["Instances"]]
    assert [machine["State"]["Name"] for machine in machines] == ["terminated"] * 3
