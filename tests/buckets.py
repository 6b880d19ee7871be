"""An S3 server that can go down and come back, and sweeps that use it."""

import logging
import time
from pathlib import Path

import boto3
import numpy as np
from moto.server import ThreadedMotoServer

import consweep
from search_spaces.documents import to_yaml

from support import SLOW_EPOCHS, blobs, slow_sweep, tiny_sweep

PORT = 9123
CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}
SAMPLES = 240


class Storage:
    def __enter__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        # On every address of the tests' own network namespace.
        self._server = ThreadedMotoServer(port=PORT, verbose=False)
        self._server.start()

    def stop(self):
        self._server.stop()
        self._server._server.server_close()

    def url(self, host="127.0.0.1"):
        return f"http://{host}:{PORT}"

    def client(self, service="s3"):
        return boto3.client(service, endpoint_url=self.url())

    def keys(self, prefix):
        found = self.client().list_objects_v2(Bucket="sweeps", Prefix=prefix)
        return [item["Key"] for item in found.get("Contents", []) if item["Size"]]


def write_sweep(folder=".", data="x.npy", is_slow=False, **keys):
    Path(folder).mkdir(exist_ok=True)
    np.save(Path(folder, "x.npy"), blobs(SAMPLES)[0])
    sweep = slow_sweep(data, folder, **keys) if is_slow else tiny_sweep(data, pruning=False, **keys)
    Path(folder, "sweep.yaml").write_text(to_yaml(sweep))


def epochs_done(out, trial):
    time.sleep(0.4)  # Asking without pause would starve the sweep.
    try:
        return int((consweep.Result(out).epochs["trial"] == trial).sum())
    except consweep.InputError:  # It has not begun.
        return 0


def check_is_whole(out, trials, epochs=SLOW_EPOCHS):
    result = consweep.Result(out)
    assert result.trials[["trial", "state"]].to_numpy().tolist() == [
        [trial, "complete"] for trial in range(trials)
    ]
    assert result.epochs[["trial", "epoch"]].to_numpy().tolist() == [
        [trial, epoch + 1] for trial in range(trials) for epoch in range(epochs)
    ]
    assert len(result.assignments) == trials * SAMPLES
    assert result.predictions["row"].tolist() == list(range(SAMPLES))
