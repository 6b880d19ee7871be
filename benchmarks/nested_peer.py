"""Trivial two-worker trials in Ray's documented nesting: each Tune trial fits a TorchTrainer.

Usage: python benchmarks/nested_peer.py TRIALS FOLDER
"""

import sys

import ray.train
import ray.train.torch
import torch
from ray import tune
from ray.tune.integration.ray_train import TuneReportCallback
from ray.tune.search.optuna import OptunaSearch

from orchestration.cluster.session import ray_session


def train(config: dict) -> None:
    network = ray.train.torch.prepare_model(torch.nn.Linear(8, 4))
    optimiser = torch.optim.Adam(network.parameters(), **config)
    loss = network(torch.randn(32, 8)).square().mean()
    loss.backward()
    optimiser.step()
    ray.train.report({"loss": loss.item()})


def fit(config: dict, folder: str) -> None:
    ray.train.torch.TorchTrainer(
        train,
        train_loop_config=config,
        scaling_config=ray.train.ScalingConfig(num_workers=2),
        run_config=ray.train.RunConfig(
            name=tune.get_context().get_trial_id(),
            storage_path=folder,
            callbacks=[TuneReportCallback()],
        ),
    ).fit()


class Announcer(tune.Callback):
    def on_trial_complete(self, iteration: int, trials: list, trial: object, **info: object):
        print(f"Trial {trials.index(trial)} complete", flush=True)


def main(trials: int, folder: str) -> None:
    # On two cores, a trial that held a CPU of its own would starve its two workers.
    trainable = tune.with_resources(
        tune.with_parameters(fit, folder=folder), {"CPU": 0, "node:__internal_head__": 0.001}
    )
    space = {"lr": tune.loguniform(1e-4, 1e-1), "weight_decay": tune.loguniform(1e-6, 1e-2)}
    search = tune.TuneConfig(
        "min", "loss", OptunaSearch(), num_samples=trials, max_concurrent_trials=1
    )
    run = tune.RunConfig(storage_path=folder, callbacks=[Announcer()], verbose=0)
    with ray_session("local"):
        results = tune.Tuner(trainable, param_space=space, tune_config=search, run_config=run).fit()
    if results.errors:
        raise results.errors[0]


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
