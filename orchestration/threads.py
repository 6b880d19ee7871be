"""How many threads the numerical libraries use. Ray's shells and jobs set OMP_NUM_THREADS to 1."""

import os

import joblib
import torch
from threadpoolctl import threadpool_limits


def use_threads(count: int) -> None:
    os.environ["OMP_NUM_THREADS"] = str(count)  # For libraries that are loaded later.
    torch.set_num_threads(count)
    threadpool_limits(count)


def use_all_cores_in_a_job() -> None:
    """A Ray job's driver builds the graph. The job's own environment may still ask for fewer."""
    job = os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR")
    if job and "OMP_NUM_THREADS" not in job:
        use_threads(joblib.cpu_count())
