"""TensorBoard. Its event files go through the sweep's store, so OUT may be a bucket."""

import io
import time

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from orchestration.tracking.tracker import Tracker, TrialNews, metrics_of
from results.storage import layout


class TensorBoard(Tracker):
    def send(self, news: TrialNews) -> None:
        """A file is named by its first epoch, so that sending it again replaces it."""
        if not news.epochs:
            if news.ending and not self._store.names(layout.tensorboard_run(news.name)):
                self._write(news, 1, [self._settings(news)])
            return
        first = news.epochs[0]["epoch"]
        events = [self._settings(news)] if first == 1 else []
        for row in news.epochs:
            values = [Summary.Value(tag=k, simple_value=v) for k, v in metrics_of(row).items()]
            events.append(
                Event(wall_time=time.time(), step=row["epoch"], summary=Summary(value=values))
            )
        self._write(news, first, events)

    def _settings(self, news: TrialNews) -> Event:
        shown = {k: v if isinstance(v, int | float) else str(v) for k, v in news.settings.items()}
        return Event(wall_time=time.time(), summary=hparams_pb(shown, trial_id=news.name))

    def _write(self, news: TrialNews, first_epoch: int, events: list[Event]) -> None:
        content = io.BytesIO()
        for event in (Event(wall_time=time.time(), file_version="brain.Event:2"), *events):
            RecordWriter(content).write(event.SerializeToString())
        file = f"{layout.tensorboard_run(news.name)}/events.out.tfevents.{first_epoch:010d}"
        self._store.write(file, content.getvalue())
