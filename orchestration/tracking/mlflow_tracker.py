"""MLflow, at MLFLOW_TRACKING_URI or in its own default place."""

import os
import time
from itertools import count

from orchestration.tracking.tracker import Tracker, TrialNews, metrics_of
from results.storage.store import Store

_KEY_TAG = "consweep.key"
_STATUSES = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}


class MLflow(Tracker):
    def __init__(self, store: Store, sweep_name: str) -> None:
        super().__init__(store, sweep_name)
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")  # It is read on import.
        from mlflow import MlflowClient

        self._client = MlflowClient()
        self._experiment = self._living_experiment(sweep_name)

    def _living_experiment(self, sweep_name: str) -> str:
        """A deleted one keeps its name and takes no runs, so the next name is used."""
        name, numbers = sweep_name, count(2)
        while known := self._client.get_experiment_by_name(name):
            if known.lifecycle_stage == "active":
                return known.experiment_id
            name = f"{sweep_name} ({next(numbers)})"
        return self._client.create_experiment(name)

    @property
    def destination(self) -> str:
        return self._experiment

    def send(self, news: TrialNews) -> None:
        from mlflow.entities import Metric, Param, RunTag

        client, now = self._client, round(1000 * time.time())
        run = self._run_of(news)
        # A driver may have been killed between sending epochs and noting that it had.
        sent = max((each.step for each in client.get_metric_history(run, "epoch")), default=0)
        metrics = [
            Metric(name, value, now, row["epoch"])
            for row in news.epochs
            if row["epoch"] > sent
            for name, value in (metrics_of(row) | {"epoch": row["epoch"]}).items()
        ]
        settings = [Param(name, str(value)) for name, value in news.settings.items()]
        tags = [RunTag("state", news.ending["state"])] if news.ending else []
        client.log_batch(run, metrics, settings, tags)
        if news.ending:
            client.set_terminated(run, _STATUSES[news.ending["state"]])

    def _run_of(self, news: TrialNews) -> str:
        client, experiment = self._client, self._experiment
        if found := client.search_runs([experiment], f"tags.`{_KEY_TAG}` = '{news.key}'"):
            return found[0].info.run_id
        tags = {_KEY_TAG: news.key, "consweep.out": self._store.location}
        return client.create_run(experiment, tags=tags, run_name=news.name).info.run_id
