"""Small data, small sweeps and the command line, for all tests."""

import contextlib
import io
import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import consweep
from consweep.__main__ import main
from orchestration.environment import variables
from results.storage.manifest import Manifest
from results.storage.store import Store
from search_spaces.defaults import Defaults
from training.data.description import inspect_selection
from training.data.images.layout import ImageLayout, Survey
from training.data.prepare.collecting import Pass
from training.data.readers.reading import as_inputs
from training.data.schema import Schema
from training.data.selection import Selection, SelectionOptions
from training.data.source import Request
from training.data.tables.vectors import VectorLayout

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
COMMAND = str(Path(sys.executable).with_name("consweep"))
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the ../shared folder")

# With narrower heads, ConCURL mixes up the blobs on about half of all seeds.
TINY = {"hidden_dim": 64, "embedding_dim": 16, "encoder_width": 16, "num_transforms": 3}
WEAK = {"hidden_dim": 16, "embedding_dim": 8}
SLOW_EPOCHS = 100
TIMINGS = ["cpu_seconds", "seconds", "device_seconds"]


def blobs(samples=120, clusters=3, features=6, seed=0):
    """Well separated groups. Other seeds draw other samples of the same groups."""
    centres = 6 * np.eye(clusters, features)
    labels = np.arange(samples) % clusters
    noise = np.random.default_rng(seed).normal(size=(samples, features))
    return (centres[labels] + noise).astype(np.float32), labels


def reference(method):
    """A method's expected values for its losses."""
    return json.loads((ROOT / "tests/reference" / f"{method}.json").read_text())


def format_1_defaults():
    return Defaults(**Manifest.read(Store(ROOT / "tests/stored/format-1/table")).defaults)


def tiny_sweep(path="unused", *, search=None, settings=None, **keys):
    """Unless `keys` name other methods, it has the quickest read-out and objective."""
    search = {"w_consensus": {"log": [0.25, 4]}} if search is None else search
    quick = {"epochs": 8, "batch_size": 32, "learning_rate": 0.01, "readout": "auto"}
    fixed = {**TINY, **quick, **(settings or {})}
    fixed = {name: value for name, value in fixed.items() if name not in search}
    return {
        "data": {"path": str(path), "clusters": 3},
        "methods": {"concurl": {"settings": fixed, "search": search}},
        "budget": {"trials": 3},
        "resources": {"concurrent": 1},
        **({} if "methods" in keys else {"objective": "modularity"}),
        **keys,
    }


def slow_sweep(path, folder, *, settings=None, **keys):
    """Its trials take seconds, and have checkpoints. `folder` gets the plug-in that it names."""
    slow = {"epochs": SLOW_EPOCHS, "batch_size": 240, "eval_every": 10, "checkpoint_seconds": 0}
    sweep = tiny_sweep(path, settings=slow | (settings or {}), **{"pruning": False, **keys})
    sweep["methods"]["concurl"]["method"] = "paced:Paced"
    shutil.copy(ROOT / "tests/paced_method.py", Path(folder, "paced.py"))
    return sweep


def run_here(sweep, **options):
    """Run a sweep in this process. test_executors.py shows that Ray gives the same tables."""
    cores = {} if "address" in options else {"LOKY_MAX_CPU_COUNT": "1"}  # The others run tests too.
    with variables(**cores):
        return consweep.run(sweep, **{"address": "none", "progress": False, **options})


@dataclass
class Outcome:
    status: int
    out: str
    err: str


def command(*arguments):
    """Run the `consweep` command in this process."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["consweep", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    return Outcome(stop.value.code or 0, out.buffer.getvalue().decode(), err.getvalue())


@dataclass
class Read:
    x: np.ndarray
    ids: list
    labels: list | None
    features: list
    skipped: dict
    text: str


def read(data, image_size=None, schema=None, **options):
    """Read data as a sweep would, short of scaling it."""
    options = SelectionOptions(**options)

    def selected():
        return Selection.open(
            as_inputs(data), options, Request(options.read_options, schema or Schema())
        )

    source = selected().training
    if source.images:
        layout, features = ImageLayout.fit(Survey.of(source), image_size), []
    else:
        layout = VectorLayout.fit(source, options)
        features = [name for view in layout.views for name in view.feature_names]
    reading = Pass(layout, source)
    x = reading.to_array()
    labels = None if source.labels is None else source.labels.take(reading.rows).to_pylist()
    described = inspect_selection(selected(), options, image_size)
    ids = source.ids_at(reading.rows).to_pylist()
    return Read(x, ids, labels, features, reading.skipped, "\n".join(described.sentences()))
