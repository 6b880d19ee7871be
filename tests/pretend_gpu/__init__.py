"""A pretend GPU, on which torch's own CUDA branches run with real values and no driver.

Tensors report `cuda:0`, but their storage is host memory, and each CUDA kernel is replaced by the
CPU's. It needs torch's CUDA build for Linux. It cannot be undone, so tests use it in a subprocess:
with `environment()`, every process that imports torch gets it, Ray's workers too.

It shows wrong devices, host waits and memory use. It cannot show speed, CUDA's rounding and random
streams, races between streams, cuDNN, Triton, NCCL itself or DDP's C++ reducer.
"""

import os
import warnings
from pathlib import Path

CAPACITY = "PRETEND_GPU_BYTES"


def environment(cards=1, capacity=2**34):
    folder = Path(__file__).parent
    return {
        "PYTHONPATH": os.pathsep.join([str(folder / "hook"), str(folder.parent)]),
        "RAY_OVERRIDE_RESOURCES": f'{{"GPU": {cards}}}',
        CAPACITY: str(capacity),
    }


def install():
    from pretend_gpu import collectives, kernels, runtime

    with warnings.catch_warnings(action="ignore"):  # One for each kernel that is overridden.
        kernels.install()
    runtime.install()
    collectives.install()
