"""Weights & Biases, as its own WANDB_ variables and login set it up."""

import os

import wandb

from orchestration.tracking.tracker import Tracker, TrialNews, metrics_of
from results.storage.store import Store


class WandB(Tracker):
    def __init__(self, store: Store, sweep_name: str) -> None:
        super().__init__(store, sweep_name)
        self._runs: dict[str, wandb.Run] = {}
        self._is_online = wandb.setup().settings.mode in ("online", "shared")
        # Without a key it would ask for one, from under the progress display.
        if self._is_online and not wandb.login(prompt=False):
            raise PermissionError("not logged in. Run `wandb login`, or set WANDB_MODE=offline")

    def send(self, news: TrialNews) -> None:
        if news.key not in self._runs:
            self._runs[news.key] = self._opened(news)
        run = self._runs[news.key]
        for row in news.epochs:
            run.log(metrics_of(row), step=row["epoch"], commit=True)
        if news.ending:
            run.summary["state"] = news.ending["state"]
            self._runs.pop(news.key).finish(exit_code=int(news.ending["state"] == "failed"))

    def close(self) -> None:
        while self._runs:
            self._runs.popitem()[1].finish()

    def _opened(self, news: TrialNews) -> wandb.Run:
        return wandb.init(
            project=os.environ.get("WANDB_PROJECT", "consweep"),
            group=self._sweep_name,
            id=news.key,
            name=news.name,
            config=news.settings,
            resume="allow" if self._is_online else None,
            reinit="create_new",
            # The driver's output and load say nothing of any one trial.
            settings=wandb.Settings(console="off", silent=True, x_disable_stats=True),
        )
