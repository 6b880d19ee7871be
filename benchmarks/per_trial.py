"""What a trivial trial costs, and how long the first one is waited for."""

import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

from usage import CONSWEEP, HERE, Usage, followed

OUR_TRIALS = 200
WARM_UP_TRIALS = 20
NESTED_TRIALS = 3
STARTS = 3


def trivial_sweep(folder: Path, trials: int, *options: object) -> Usage:
    """Run the sweep in `folder`/out, or resume it."""
    folder.mkdir(exist_ok=True)
    np.save(folder / "rows.npy", np.random.default_rng(0).normal(size=(64, 8)))
    places = ("--data", folder / "rows.npy", "--out", folder / "out", "--gpus", 0)
    return followed(
        *CONSWEEP, "run", HERE / "sweeps/trivial.yaml", *places, "--trials", trials, *options
    )


def against_nesting() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        ours = trivial_sweep(Path(folder), OUR_TRIALS, "--workers", 2)
        nested = followed(sys.executable, HERE / "nested_peer.py", "trivial", NESTED_TRIALS, folder)
    own_cost, nested_cost = ours.cpu_per_trial(WARM_UP_TRIALS), nested.cpu_per_trial(1)
    return {
        "per_trial_vs_nested": nested_cost / own_cost,
        "two_worker_trial_cpu_seconds": own_cost,
        "nested_trial_cpu_seconds": nested_cost,
    }


def start_up() -> dict[str, float]:
    """From the command to the end of a first, trivial trial."""
    with tempfile.TemporaryDirectory() as folder:
        runs = [trivial_sweep(Path(folder, str(number)), 1) for number in range(STARTS)]
    return {
        "seconds_to_first_trial": statistics.median(run.trial_ends[0] for run in runs),
        "start_up_cpu_seconds": statistics.median(
            run.cpu_between(0, run.trial_ends[0]) for run in runs
        ),
        "seconds_for_help": followed(*CONSWEEP, "--help").lines[0][0],
    }
