"""Takes a cluster file through Ray's AWS bootstrap and its launches, without sending a request."""

import contextlib
import copy
import re
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import patch

from botocore.exceptions import ParamValidationError
from ray.autoscaler._private.aws import config as bootstrap
from ray.autoscaler._private.aws.node_provider import AWSNodeProvider

from training.errors import near_miss

Config = dict[str, Any]

# With these, boto3 looks for no others, which would mean asking the metadata address.
_UNUSED_CREDENTIALS = {"aws_access_key_id": "unused", "aws_secret_access_key": "unused"}
_STEPS_WITH_REQUESTS = (
    *("_configure_from_launch_template", "_configure_iam_role", "_configure_key_pair"),
    *("_configure_subnet", "_configure_security_group"),
)
_UNKNOWN_PARAMETER = re.compile(r'Unknown parameter in (\S+): "(.*)", must be one of: (.*)')


class _NeedsTheAccount(BaseException):
    """Ends a step at its first request. Ray would catch an Exception, and try again."""


def aws_problems(config: Config) -> Iterator[str]:
    config = copy.deepcopy(config)
    config["provider"] = {**config["provider"], "aws_credentials": _UNUSED_CREDENTIALS}
    config["provider"].pop("cloudwatch", None)
    try:
        config = _bootstrapped(config)
        provider = AWSNodeProvider(config["provider"], config["cluster_name"])
    except Exception as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        yield f"Ray's AWS bootstrap refuses it: {cause}"
        return
    for name, kind in config["available_node_types"].items():
        yield from _launch_problems(provider, f"{name}.node_config", kind["node_config"])


def _stop(*_: object, **__: object) -> None:
    raise _NeedsTheAccount


def _bootstrapped(config: Config) -> Config:
    def as_far_as_possible(step: Callable[..., Config]) -> Callable[..., Config]:
        def run(config: Config) -> Config:
            with contextlib.suppress(_NeedsTheAccount):
                return step(config)
            if step.__name__ == "_configure_key_pair":
                config["auth"]["ssh_private_key"] = "the one that it would have made"
            return config

        return run

    steps: dict[str, Any] = {
        name: as_far_as_possible(getattr(bootstrap, name)) for name in _STEPS_WITH_REQUESTS
    }
    with patch.multiple(bootstrap, resource_cache=_stop, **steps):
        return AWSNodeProvider.bootstrap_config(config)


def _launch_problems(provider: Any, where: str, node: Config) -> Iterator[str]:
    client = provider.ec2_fail_fast.meta.client
    try:
        # botocore has validated the parameters by the time that it makes a request.
        with patch.object(client, "_make_request", _stop), contextlib.suppress(_NeedsTheAccount):
            provider._create_node({"SubnetIds": ["subnet-0"], **node}, {}, 1)
    except ParamValidationError as error:
        for line in error.kwargs["report"].splitlines():
            yield _shortened(where, line)
    except Exception as error:
        yield f"{where}: Ray cannot launch it: {type(error).__name__}: {error}"
    request = client.meta.service_model.operation_model("RunInstances").input_shape
    yield from _unknown_choices(where, node, request)
    if not node.keys() & {"InstanceType", "LaunchTemplate"}:
        yield f"{where}: it has no InstanceType."


def _shortened(where: str, line: str) -> str:
    """botocore lists every key that it knows."""
    if not (unknown := _UNKNOWN_PARAMETER.fullmatch(line)):
        return f"{where}: {line}"
    parent, key, known = unknown.groups()
    where = where if parent == "input" else f"{where}.{parent}"
    return f"{where}: unknown key '{key}'.{near_miss(key, known.split(', '))}"


def _unknown_choices(where: str, value: Any, shape: Any) -> Iterator[str]:
    """botocore knows each string's allowed values, but leaves checking them to AWS."""
    if shape.type_name == "structure" and isinstance(value, dict):
        for key in value.keys() & shape.members.keys():
            yield from _unknown_choices(f"{where}.{key}", value[key], shape.members[key])
    elif shape.type_name == "list" and isinstance(value, list):
        for item in value:
            yield from _unknown_choices(where, item, shape.member)
    elif shape.type_name == "string" and shape.enum and value not in shape.enum:
        hint = near_miss(value, shape.enum)
        yield f"{where}: AWS has no '{value}'.{hint} If it is new, upgrade boto3."
