"""Feeds each tracker from the tables, in a thread of its own, so that none can hold up a sweep."""

import contextlib
import json
import pkgutil
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel, Field

from orchestration.errors import describe_error
from orchestration.progress import ProgressCallback
from orchestration.search.trial_log import TrialLog
from orchestration.tracking.tracker import Tracker, TrialNews
from results.storage import layout
from results.tables.parquet import Row

TRACKERS = {
    "tensorboard": "orchestration.tracking.tensorboard_tracker:TensorBoard",
    "mlflow": "orchestration.tracking.mlflow_tracker:MLflow",
    "wandb": "orchestration.tracking.wandb_tracker:WandB",
}
SEND_SECONDS = 15.0
SILENT_SECONDS = 60.0
"""At the end, a tracker is waited for until it has taken nothing for this long."""

STOPPING_SECONDS = 5.0


class _Sent(BaseModel):
    """What one tracker has been told. It is stored with the sweep."""

    sweep_key: str = Field(default_factory=lambda: uuid.uuid4().hex[:12])
    destination: str | None = None
    epochs: dict[int, int] = {}
    """How many, of each trial that has not ended."""

    ended: set[int] = set()


class _Feed(threading.Thread):
    def __init__(self, name: str, sweep: str, log: TrialLog, callback: ProgressCallback) -> None:
        super().__init__(name=name, daemon=True)
        self._sweep_name, self._log, self._callback = sweep, log, callback
        self._file = layout.tracker_file(name)
        self._is_last_round = threading.Event()
        self._is_abandoned = False
        self._heard_at = time.monotonic()

    def run(self) -> None:
        store = self._log.store
        try:
            tracker = pkgutil.resolve_name(TRACKERS[self.name])(store, self._sweep_name)
            stored = store.read(self._file) if store.exists(self._file) else b""
            sent = _Sent.model_validate_json(stored or "{}")
            if sent.destination not in (None, tracker.destination):
                sent = _Sent(sweep_key=sent.sweep_key)
            sent.destination = tracker.destination
            store.write(self._file, sent.model_dump_json().encode())
            with contextlib.closing(tracker):
                while not self._is_last_round.is_set():
                    self._send_news(tracker, sent)
                    self._is_last_round.wait(SEND_SECONDS)
                self._send_news(tracker, sent)
        except ModuleNotFoundError as error:
            self._warn(f"{error}. Install it with pip install -e '.[{self.name}]'")
        except Exception as error:
            self._warn(describe_error(error).rstrip("."))

    def finish(self, silent_seconds: float) -> None:
        self._heard_at = time.monotonic()
        self._is_last_round.set()
        while self.is_alive() and time.monotonic() - self._heard_at < silent_seconds:
            self.join(0.1)
        if self.is_alive():
            self._warn(f"it took nothing for {silent_seconds:.0f} s")

    def _warn(self, cause: str) -> None:
        if not self._is_abandoned:
            self._is_abandoned = True
            self._callback.note(
                f"Warning: {self.name} is left out: {cause}. The same command sends what it lacks."
            )

    def _send_news(self, tracker: Tracker, sent: _Sent) -> None:
        for trial, record, ending, epochs in self._unsent(sent):
            if self._is_abandoned:
                return
            new = epochs[sent.epochs.get(trial, 0) :]
            if not new and not ending:
                continue
            key, name = f"{sent.sweep_key}-{trial}", f"trial-{trial}"
            tracker.send(TrialNews(key, name, self._settings_of(record), new, ending))
            if ending:
                sent.ended.add(trial)
                sent.epochs.pop(trial, None)
            else:
                sent.epochs[trial] = len(epochs)
            self._log.store.write(self._file, sent.model_dump_json().encode())
            self._heard_at = time.monotonic()

    def _unsent(self, sent: _Sent) -> Iterator[tuple[int, Row, Row | None, list[Row]]]:
        """Yield each trial's number, its record, its row if it has ended, and all its epochs."""
        log = self._log
        running = {n: spec.model_dump() for n, spec in log.unfinished.copy().items()}
        rows = {row["trial"]: row for row in log.rows[:]}
        log.flush()
        trials = sorted({*running, *rows} - sent.ended)
        epochs = defaultdict(list)
        for row in log.tables.read("epochs", trials).to_pylist() if trials else ():
            epochs[row["trial"]].append(row)
        for trial in trials:
            row = rows.get(trial)
            record = row | {"settings": json.loads(row["settings"])} if row else running[trial]
            yield trial, record, row, epochs[trial]

    def _settings_of(self, record: Row) -> dict[str, Any]:
        own = {name: record[name] for name in ("method", "role", "seed")}
        return record["settings"] | own | self._log.shared_columns(record["condition"])


@contextlib.contextmanager
def tracking(
    names: Sequence[str], sweep_name: str, trial_log: TrialLog, callback: ProgressCallback
) -> Iterator[None]:
    """Each tracker first catches up on the trials that it lacks."""
    feeds = [_Feed(name, sweep_name, trial_log, callback) for name in dict.fromkeys(names)]
    for feed in feeds:
        feed.start()
    patience = STOPPING_SECONDS
    try:
        yield
        patience = SILENT_SECONDS
    finally:
        for feed in feeds:
            callback.working(f"Sending the last trials to {feed.name}")
            feed.finish(patience)
