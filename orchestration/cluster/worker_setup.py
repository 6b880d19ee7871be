"""What each of a sweep's Ray actors does as it starts."""

from contextlib import ExitStack

import ray

from orchestration.threads import using_threads
from training.core.devices import gpu_trouble
from training.core.plugins import Plugins

_for_good = ExitStack()


def set_up_worker(cpus: int, plugins: Plugins) -> None:
    _for_good.enter_context(using_threads(cpus))
    plugins.install()


def unusable_gpu() -> str | None:
    if (trouble := gpu_trouble()) is None:
        return None
    return (
        f"Ray counts a GPU on {ray.util.get_node_ip_address()} that cannot be used; {trouble}. "
        "Mend that node's driver or its build of torch, or run with --gpus 0."
    )
