"""Checks a file for `ray up`, also for what Ray finds out only after machines are running."""

import contextlib
import copy
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jsonschema
import ray
import yaml

from orchestration.cluster import ray_internals
from orchestration.environment import silenced
from orchestration.launching.providers import Config, provider_problems, worker_types
from search_spaces.documents import is_cluster_file, read_document
from training.core.errors import InputError

_STOCK_IMAGE = re.compile(r"(?:^|/)rayproject/ray(?:-\w+)?(?::(.*))?$")
_PINNED_RAY = re.compile(r"(?<![\w-])ray(?:\[[\w, -]*\])?\s*==\s*([\w.]+)")


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    with silenced("ray"), contextlib.redirect_stdout(io.StringIO()):
        yield


@dataclass(frozen=True)
class ClusterFile:
    """A YAML file for `ray up`."""

    path: Path
    config: Config
    """With Ray's defaults filled in."""

    @classmethod
    def read(cls, file: str) -> "ClusterFile":
        path = Path(file).expanduser()
        if not path.is_file() or not is_cluster_file(read_document(file)):
            raise InputError(f"{file} is not a cluster file, such as the checkout's cluster.yaml.")
        written = yaml.safe_load(path.read_text(encoding="utf-8-sig"))  # As Ray reads it.
        try:
            with _quietly():
                config = ray_internals.with_defaults(written)
        except jsonschema.ValidationError as error:
            where = ".".join(map(str, error.absolute_path))
            raise InputError(f"{file}: {where}{where and ': '}{error.message}") from None
        except Exception as error:  # Ray fills in its defaults before it checks anything.
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{file}: Ray cannot use it: {cause}") from None
        return cls(path, config)

    @property
    def is_in_a_cloud(self) -> bool:
        return self.config["provider"]["type"] in ("aws", "gcp", "azure")

    def check(self) -> None:
        with _quietly():
            problems = [*self._autoscaler_problems(), *provider_problems(self.config)]
        problems += [*self._other_rays(), *self._missing_mounts()]
        if problems:
            raise InputError("\n  ".join([f"{self.path}:", *dict.fromkeys(problems)]))

    def warnings(self) -> Iterator[str]:
        config, provider = self.config, self.config["provider"]
        if config.get("auth_mode") == "disabled":
            yield "auth_mode is disabled, so whoever reaches a node can run code on it."
        if provider.get("security_group", {}).get("IpPermissions"):
            yield "provider.security_group opens more than SSH. `submit` needs no other port."
        if provider["type"] == "aws" and provider.get("cache_stopped_nodes", True):
            yield "cache_stopped_nodes is not false, so stopped machines' disks go on costing."
        are_stock = all(map(_STOCK_IMAGE.search, self._images()))
        if are_stock and not any("consweep" in command for command in self._commands()):
            yield "No setup command installs consweep on the nodes."
        if self.is_in_a_cloud and config["setup_commands"]:
            yield (
                "Ray's autoscaler runs setup_commands twice on each worker. Move them to "
                "head_setup_commands and worker_setup_commands."
            )
        for name, kind in worker_types(config).items():
            if self.is_in_a_cloud and kind["min_workers"]:
                yield f"{name} keeps {kind['min_workers']} worker(s) running, even when idle."

    def _autoscaler_problems(self) -> Iterator[str]:
        try:
            ray_internals.try_autoscaler(copy.deepcopy(self.config))
        except KeyError as error:
            yield f"docker: it has no {error}, so Ray's autoscaler would set up no worker."
        except AssertionError:
            yield "available_node_types: min_workers must be from 0 to its max_workers."
        except Exception as error:
            yield f"Ray's autoscaler refuses it: {error}"

    def _places(self) -> list[dict[str, Any]]:
        """A node type may have an image and commands of its own."""
        return [self.config, *self.config["available_node_types"].values()]

    def _images(self) -> list[str]:
        sections = [place.get("docker") or {} for place in self._places()]
        return [image for each in sections for key, image in each.items() if key.endswith("image")]

    def _commands(self) -> list[str]:
        keys = ("head_setup_commands", "worker_setup_commands")
        return [line for place in self._places() for key in keys for line in place.get(key, [])]

    def _other_rays(self) -> Iterator[str]:
        needed = f"consweep needs Ray {ray.__version__} on every node"
        for image in self._images():
            stock = _STOCK_IMAGE.search(image)
            if stock and not re.match(rf"{re.escape(ray.__version__)}\b", stock[1] or ""):
                yield f"docker: the image is {image}, but {needed}."
        for command in self._commands():
            for version in set(_PINNED_RAY.findall(command)) - {ray.__version__}:
                yield f"setup_commands: they install Ray {version}, but {needed}."
            if "ray-wheels/latest" in command and not self._images():
                yield f"setup_commands: by default they install a nightly Ray, but {needed}."

    def _missing_mounts(self) -> Iterator[str]:
        for local in self.config["file_mounts"].values():
            if not Path(local).expanduser().exists():
                yield f"file_mounts: there is no '{local}'. Ray looks from the working folder."
