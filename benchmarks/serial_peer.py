"""Runs a stored sweep's trials again in bare Optuna loops, each as far as it got.

Usage: python benchmarks/serial_peer.py OUT LOOPS

With as many loops as the sweep ran trials at a time, the cores are as busy as they were then.
The loops are forks, so they share one round of imports.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from consweep._packages import begin_own_process

begin_own_process()  # It speeds up the imports, as it does the command's.

import optuna  # noqa: E402
import torch  # noqa: E402
from stored_trials import stored_trials  # noqa: E402

from training.loop.device_data import DeviceData  # noqa: E402


def loop(out: str, loops: int, number: int) -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    space, dataset, trials = stored_trials(out)
    own, data = trials[number::loops], DeviceData(dataset, torch.device("cpu"))

    def objective(asked: optuna.Trial) -> float:
        space.draw(asked)  # Optuna does its work, but the stored settings are used.
        *_, last = own[asked.number].repeat(data)
        own[asked.number].announce()
        return last

    optuna.create_study(direction="maximize").optimize(objective, n_trials=len(own))


if __name__ == "__main__":
    folder, count = sys.argv[1], int(sys.argv[2])
    with ProcessPoolExecutor(count) as pool:
        list(pool.map(partial(loop, folder, count), range(count)))
