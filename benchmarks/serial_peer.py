"""Runs a stored sweep's trials again in a bare Optuna loop, each as far as it got.

Usage: python benchmarks/serial_peer.py OUT
"""

import sys

from consweep._packages import begin_own_process

begin_own_process()  # It speeds up the imports, as it does the command's.

import optuna  # noqa: E402
import torch  # noqa: E402
from stored_trials import stored_trials  # noqa: E402

from training.learning.device_data import DeviceData  # noqa: E402


def main(out: str) -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    space, dataset, trials = stored_trials(out)
    data = DeviceData(dataset, torch.device("cpu"))

    def objective(asked: optuna.Trial) -> float:
        space.draw(asked)  # Optuna does its work, but the stored settings are used.
        stored = trials[asked.number]
        *_, last = stored.repeat(data)
        print(f"Trial {stored.number} {stored.state}", flush=True)
        return last

    optuna.create_study(direction="maximize").optimize(objective, n_trials=len(trials))


if __name__ == "__main__":
    main(sys.argv[1])
