import numpy as np
import pytest

from support import blobs, run_here, tiny_sweep


@pytest.fixture(scope="session")
def grid_sweep(tmp_path_factory):
    """The `runs/grid` of docs/query.md."""
    search = {"num_transforms": {"choice": [2, 4]}, "projection_dim": {"choice": [2, 4]}}
    grid = {"method": ["concurl", "kmeans"], "imbalance_ratio": [1.0, 0.5]}
    sweep = tiny_sweep(search=search, grid=grid, repeats=2, pruning=False)
    sweep["methods"]["kmeans"] = {}
    (x, labels), out = blobs(), tmp_path_factory.mktemp("grid") / "runs" / "grid"
    x += np.random.default_rng(1).normal(scale=2, size=x.shape)
    return run_here(sweep, data=x, labels=labels, trials=4, out=out)
