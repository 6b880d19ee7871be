"""Ray's documented nesting, in which each Tune trial fits a TorchTrainer.

Usage: python benchmarks/nested_peer.py trivial TRIALS FOLDER
       python benchmarks/nested_peer.py stored OUT AT_A_TIME FOLDER
"""

import os
from collections.abc import Callable
from pathlib import Path

import ray.train
import ray.train.torch
import torch
import typer
from ray import tune
from ray.tune.integration.ray_train import TuneReportCallback
from ray.tune.search.optuna import OptunaSearch

from orchestration.cluster.session import ray_session

app = typer.Typer(add_completion=False)
Train = Callable[[dict], None]


def fit(config: dict, train: Train, workers: int, folder: str) -> None:
    ray.train.torch.TorchTrainer(
        train,
        train_loop_config=config,
        scaling_config=ray.train.ScalingConfig(num_workers=workers),
        run_config=ray.train.RunConfig(
            name=tune.get_context().get_trial_id(),
            storage_path=folder,
            callbacks=[TuneReportCallback()],
        ),
    ).fit()


class Announcer(tune.Callback):
    def on_trial_complete(self, iteration: int, trials: list, trial: object, **info: object):
        print(f"Trial {trials.index(trial)} complete", flush=True)


def nested(train: Train, workers: int, space: dict, search: tune.TuneConfig, folder: str) -> None:
    # On two cores, a trial that held a CPU of its own would starve the workers.
    trainable = tune.with_resources(
        tune.with_parameters(fit, train=train, workers=workers, folder=folder),
        {"CPU": 0, "node:__internal_head__": 0.001},
    )
    run = tune.RunConfig(storage_path=folder, callbacks=[Announcer()], verbose=0)
    results = tune.Tuner(trainable, param_space=space, tune_config=search, run_config=run).fit()
    if results.errors:
        raise results.errors[0]


@app.command()
def trivial(trials: int, folder: str) -> None:
    """One step on two workers."""

    def train(config: dict) -> None:
        network = ray.train.torch.prepare_model(torch.nn.Linear(8, 4))
        optimiser = torch.optim.Adam(network.parameters(), **config)
        loss = network(torch.randn(32, 8)).square().mean()
        loss.backward()
        optimiser.step()
        ray.train.report({"loss": loss.item()})

    space = {"lr": tune.loguniform(1e-4, 1e-1), "weight_decay": tune.loguniform(1e-6, 1e-2)}
    search = tune.TuneConfig(
        "min", "loss", OptunaSearch(), num_samples=trials, max_concurrent_trials=1
    )
    with ray_session("local"):
        nested(train, 2, space, search, folder)


@app.command()
def stored(out: str, at_a_time: int, folder: str) -> None:
    """A sweep's own trials, on one worker each. The data is prepared once, and nothing is saved."""
    # Imported here, since the trivial peer should not pay for them.
    from stored_trials import stored_trials

    _, dataset, trials = stored_trials(out)
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parent)
    with ray_session("local"):
        shared = [ray.put(dataset), ray.put(trials)]

        def train(config: dict) -> None:
            from training.learning.device_data import DeviceData

            own_dataset, own_trials = ray.get(shared)
            data = DeviceData(own_dataset, torch.device("cpu"))
            for objective in own_trials[config["number"]].repeat(data):
                ray.train.report({"objective": objective})

        space = {"number": tune.grid_search(list(range(len(trials))))}
        nested(train, 1, space, tune.TuneConfig(max_concurrent_trials=at_a_time), folder)


if __name__ == "__main__":
    app()
