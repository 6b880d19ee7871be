"""Each tracker's own library reads back what a sweep sent it. Nothing leaves the machine."""

import json
import struct
import sys
import threading
from collections import defaultdict
from pathlib import Path

import pytest
import wandb
from mlflow import MlflowClient
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data
from wandb.proto.wandb_internal_pb2 import Record

from orchestration.search.scheduler import Scheduler
from orchestration.tracking import feed
from orchestration.tracking.tensorboard_tracker import TensorBoard

from support import blobs, run_here, tiny_sweep


def new_runs():
    return defaultdict(lambda: {"losses": []})


def in_tensorboard():
    runs = new_runs()
    for file in sorted(Path("out/tensorboard").glob("*/*")):
        run = runs[file.parent.name]
        for event in LegacyEventFileLoader(str(file)).Load():
            for value in event.summary.value:
                if value.tag == "loss":
                    run["losses"].append((event.step, value.simple_value))
                elif value.metadata.plugin_data.plugin_name == "hparams":
                    info = parse_session_start_info_plugin_data(value.metadata.plugin_data.content)
                    run["w_consensus"] = info.hparams["w_consensus"].number_value
    return runs


def in_mlflow():
    client, runs = MlflowClient(), new_runs()
    for run in client.search_runs([client.get_experiment_by_name("sweep").experiment_id]):
        assert run.info.run_name not in runs
        assert run.info.status == "FINISHED"
        history = client.get_metric_history(run.info.run_id, "loss")
        runs[run.info.run_name] = {
            "losses": sorted((point.step, point.value) for point in history),
            "w_consensus": float(run.data.params["w_consensus"]),
        }
    return runs


def wandb_records(file):
    """A run's file is a LevelDB log: blocks of 32 KB, in which each piece has a 7-byte header."""
    content, at, record = file.read_bytes(), 7, b""
    while at + 7 <= len(content):
        if (room := -at % 32768) and room < 7:
            at += room
            continue
        _, length, kind = struct.unpack_from("<IHB", content, at)
        record, at = record + content[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):  # A whole record, or its last piece.
            yield Record.FromString(record)
            record = b""


def in_wandb():
    wandb.teardown()
    runs, ids = new_runs(), defaultdict(set)
    for file in sorted(Path("wandb").glob("offline-run-*/*.wandb")):
        for record in wandb_records(file):
            if record.HasField("run"):
                run = runs[record.run.display_name]
                ids[record.run.display_name].add(record.run.run_id)
                config = {item.key: item.value_json for item in record.run.config.update}
                run["w_consensus"] = json.loads(config["w_consensus"])
            values = {i.key or i.nested_key[0]: i.value_json for i in record.history.item}
            if "loss" in values:
                run["losses"].append((record.history.step.num, json.loads(values["loss"])))
    assert all(len(each) == 1 for each in ids.values())
    return runs


READERS = {"tensorboard": in_tensorboard, "mlflow": in_mlflow, "wandb": in_wandb}


@pytest.fixture(autouse=True)
def _trackers_write_here(monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    yield
    wandb.teardown()


def tracked(track, trials, **options):
    sweep = tiny_sweep(track=track, pruning=False, settings={"checkpoint_seconds": 0})
    return run_here(sweep, data=blobs()[0], trials=trials, out="out", **options)


def test_each_trial_is_one_run_however_often_the_sweep_is_resumed(monkeypatch):
    tracked([], 1)
    receive = Scheduler.receive

    def interrupted_halfway(self, spec, update):
        if spec.trial == 2 and update.progress > 0.5:
            raise KeyboardInterrupt
        return receive(self, spec, update)

    with monkeypatch.context() as patch:
        patch.setattr(Scheduler, "receive", interrupted_halfway)
        patch.setattr(feed, "STOPPING_SECONDS", 120)
        with pytest.raises(KeyboardInterrupt):
            tracked(list(READERS), 4)
    assert len(in_tensorboard()["trial-2"]["losses"]) == 4
    tracked(list(READERS), 4)
    result = tracked(list(READERS), 4)

    for read in READERS.values():
        runs = read()
        assert sorted(runs) == [f"trial-{n}" for n in range(4)]
        for trial in result.trials.itertuples():
            run, epochs = runs[f"trial-{trial.trial}"], result.epochs
            steps, losses = zip(*run["losses"], strict=True)
            assert steps == tuple(range(1, 9))
            assert losses == pytest.approx(epochs[epochs.trial == trial.trial].loss.tolist())
            assert run["w_consensus"] == pytest.approx(trial.param_w_consensus)


def test_trackers_that_fail_warn_once_and_catch_up_later(monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", "nonsense://nowhere")
        patch.setitem(sys.modules, "wandb", None)
        patch.delitem(sys.modules, "orchestration.tracking.wandb_tracker", raising=False)
        result = tracked(list(READERS), 2, progress=True)
    assert list(result.trials.state) == ["complete"] * 2
    shown = capsys.readouterr().err
    assert shown.count("Warning: mlflow is left out") == 1
    assert shown.count("pip install -e '.[wandb]'") == 1
    assert len(in_tensorboard()) == 2
    tracked("mlflow", 2)
    assert len(in_mlflow()) == 2


def test_a_tracker_that_hangs_does_not_hold_up_the_answer(monkeypatch, capsys):
    released = threading.Event()
    monkeypatch.setattr(TensorBoard, "send", lambda *_: released.wait())
    monkeypatch.setattr(feed, "SILENT_SECONDS", 1)
    result = tracked("tensorboard", 1, progress=True)
    released.set()
    assert len(result.predictions) == 120
    assert capsys.readouterr().err.count("it took nothing for 1 s") == 1


def test_a_deleted_mlflow_experiment_is_replaced_and_gets_every_trial():
    tracked("mlflow", 1)
    client = MlflowClient()
    client.delete_experiment(client.get_experiment_by_name("sweep").experiment_id)
    tracked("mlflow", 2)
    runs = client.search_runs([client.get_experiment_by_name("sweep (2)").experiment_id])
    assert sorted(run.info.run_name for run in runs) == ["trial-0", "trial-1"]
