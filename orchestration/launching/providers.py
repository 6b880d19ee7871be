"""Checks the parts of a cluster file that Ray passes on unread, against the providers' own APIs.

The descriptions of those APIs come with their client libraries, so nothing is contacted.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from orchestration.cluster import ray_internals
from training.core.errors import InputError, near_miss

Config = dict[str, Any]

_OF_ANY_PROVIDER = (
    *("type", "use_internal_ips", "use_external_head_ip", "disable_node_updaters"),
    *("disable_launch_config_check", "foreground_node_launch", "worker_liveness_check"),
)
_OF_A_CLOUD = ("region", "availability_zone", "cache_stopped_nodes")
_PROVIDER_KEYS = {
    "aws": (*_OF_A_CLOUD, "security_group", "key_pair", "aws_credentials", "cloudwatch"),
    "gcp": (*_OF_A_CLOUD, "project_id", "gcp_credentials"),
    "local": ("head_ip", "worker_ips", "external_head_ip", "coordinator_address"),
}
_UNKNOWN_PARAMETER = re.compile(r'Unknown parameter in (\S+): "(.*)", must be one of: (.*)')
_GCP_MACHINE_TYPE = re.compile(r"([a-z]\d[a-z]?|custom)(-[a-z0-9]+)+")
_GCP_WRITING_SCOPES = ("cloud-platform", "devstorage.read_write", "devstorage.full_control")


def worker_types(config: Config) -> dict[str, Config]:
    return {n: kind for n, kind in config["available_node_types"].items() if kind["max_workers"]}


def provider_problems(config: Config) -> Iterator[str]:
    provider = config["provider"]["type"]
    if provider in _PROVIDER_KEYS:
        known = (*_OF_ANY_PROVIDER, *_PROVIDER_KEYS[provider])
        yield from _unknown_keys("provider", config["provider"], known)
    if provider == "aws":
        yield from _aws_problems(config)
    if provider == "gcp":
        for name, kind in config["available_node_types"].items():
            yield from _gcp_problems(f"{name}.node_config", kind, name in worker_types(config))
            yield from _gcp_disk_problems(f"{name}.node_config", kind, config)


def _unknown_keys(where: str, given: Mapping[str, Any], known: Collection[str]) -> Iterator[str]:
    for key in given:
        if key not in known:
            yield f"{where}: unknown key '{key}'.{near_miss(key, known)}"


def _aws_problems(config: Config) -> Iterator[str]:
    from botocore.exceptions import ParamValidationError
    from botocore.session import Session

    try:
        config = ray_internals.try_aws_bootstrap(config)
    except Exception as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        yield f"Ray's AWS bootstrap refuses it: {cause}"
        return
    request = Session().get_service_model("ec2").operation_model("RunInstances").input_shape
    for name, kind in config["available_node_types"].items():
        where, node = f"{name}.node_config", kind["node_config"]
        try:
            ray_internals.try_aws_launch(config, node)
        except ParamValidationError as error:
            yield from (_shortened(where, line) for line in error.kwargs["report"].splitlines())
        except Exception as error:
            yield f"{where}: Ray cannot launch it: {type(error).__name__}: {error}"
        yield from _unknown_aws_choices(where, node, request)
        if not node.keys() & {"InstanceType", "LaunchTemplate"}:
            yield f"{where}: it has no InstanceType."
        if kind["max_workers"] and not node.keys() & {"IamInstanceProfile", "LaunchTemplate"}:
            yield f"{where}: it has no IamInstanceProfile, so these workers cannot reach a bucket."


def _shortened(where: str, botocores_complaint: str) -> str:
    if not (unknown := _UNKNOWN_PARAMETER.fullmatch(botocores_complaint)):
        return f"{where}: {botocores_complaint}"
    parent, key, known = unknown.groups()
    where = where if parent == "input" else f"{where}.{parent}"
    return f"{where}: unknown key '{key}'.{near_miss(key, known.split(', '))}"


def _unknown_aws_choices(where: str, value: Any, shape: Any) -> Iterator[str]:
    """botocore knows each string's allowed values, but leaves checking them to AWS."""
    if shape.type_name == "structure" and isinstance(value, dict):
        for key in value.keys() & shape.members.keys():
            yield from _unknown_aws_choices(f"{where}.{key}", value[key], shape.members[key])
    elif shape.type_name == "list" and isinstance(value, list):
        for item in value:
            yield from _unknown_aws_choices(where, item, shape.member)
    elif shape.type_name == "string" and shape.enum and value not in shape.enum:
        hint = near_miss(value, shape.enum)
        yield f"{where}: AWS has no '{value}'.{hint} If it is new, upgrade boto3."


def _gcp_problems(where: str, kind: Config, is_worker: bool) -> Iterator[str]:
    try:
        from googleapiclient.discovery_cache import get_static_doc
    except ImportError:
        raise InputError(
            "`ray up` and this check need the gcp extra: pip install -e '.[gcp]'"
        ) from None

    node = {k: v for k, v in kind["node_config"].items() if k != "sourceInstanceTemplate"}
    schemas = json.loads(get_static_doc("compute", "v1"))["schemas"]
    yield from _unlike_gcp_schema(where, node, schemas["Instance"], schemas)
    if "machineType" in node and not _GCP_MACHINE_TYPE.fullmatch(
        str(node["machineType"]).split("/")[-1]
    ):
        yield f"{where}.machineType: '{node['machineType']}' is not like n2-standard-4."
    if is_worker and not kind.get("resources", {}).get("CPU"):
        yield f"{where}: on GCP a worker type needs `resources`, or it is never asked for."
    may_write = any(scope in str(node.get("serviceAccounts")) for scope in _GCP_WRITING_SCOPES)
    if is_worker and not may_write and "sourceInstanceTemplate" not in kind["node_config"]:
        yield f"{where}: no serviceAccounts with a storage scope, so it cannot reach a bucket."


def _gcp_disk_problems(where: str, kind: Config, config: Config) -> Iterator[str]:
    """Ray completes a short machine type, but not a short disk type."""
    prefix = f"zones/{config['provider'].get('availability_zone')}/diskTypes/"
    for disk in kind["node_config"].get("disks", ()):
        given = disk.get("initializeParams", {}).get("diskType")
        if given is not None and prefix not in str(given):
            yield f"{where}: diskType '{given}' should be like {prefix}pd-balanced."


def _unlike_gcp_schema(where: str, value: Any, schema: Config, schemas: Config) -> Iterator[str]:
    schema = schemas[schema["$ref"]] if "$ref" in schema else schema
    if isinstance(value, list):
        for item in value:
            yield from _unlike_gcp_schema(where, item, schema.get("items") or schema, schemas)
    elif isinstance(value, dict) and (known := schema.get("properties")):
        yield from _unknown_keys(where, value, known)
        for key in value.keys() & known.keys():
            yield from _unlike_gcp_schema(f"{where}.{key}", value[key], known[key], schemas)
    elif "enum" in schema and value not in schema["enum"]:
        yield f"{where}: GCP has no '{value}'.{near_miss(value, schema['enum'])}"
