"""What was written against a release, or stored by it, keeps its meaning when defaults change."""

import json
import pickle
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import consweep
from consweep.cli.app import app
from results.storage.manifest import FORMAT_VERSION
from results.tables.schemas import table_schemas
from search_spaces import defaults
from search_spaces.documents import preset_names, read_document
from search_spaces.loading import load_sweep
from search_spaces.schema import SweepFile
from search_spaces.section import fields_of
from training.core.dataset import TRAITS, DataKind, Traits
from training.registry import METHODS, accepted_settings

import public_surface
from support import ROOT, blobs, format_1_defaults, run_here, tiny_sweep

STORED = ROOT / "tests/stored"


def test_every_released_name_argument_flag_key_and_column_is_still_there():
    """A default that is listed there belongs to a function, so it may not change either."""
    today = {
        *public_surface.python_names(),
        *public_surface.flags(app),
        *public_surface.sweep_keys(SweepFile, {}),
        *public_surface.columns(table_schemas({}, {}, ())),
        *(f"preset {name}" for name in preset_names()),
    }
    for line in (STORED / "public-surface-1.txt").read_text().splitlines():
        if line.startswith("method "):
            method, _, settings = line.removeprefix("method ").partition(": ")
            assert set(settings.split()) <= fields_of(accepted_settings(method)).keys()
        else:
            assert line in today


@pytest.mark.parametrize(
    ("name", "data"), [("table", "table.csv"), ("images", "images.npy"), ("rescaled", "images.npy")]
)
def test_a_model_that_the_first_release_pickled_predicts_what_it_did(name, data):
    model = pickle.loads((STORED / f"pickles-1/{name}.pickle").read_bytes())
    expected = np.load(STORED / f"format-1/{name}-probabilities.npy")
    np.testing.assert_allclose(model.predict_proba(STORED / "format-1" / data), expected, atol=1e-4)


def test_a_model_that_the_second_release_pickled_predicts_what_it_did():
    folder = STORED / "pickles-2"
    model = pickle.loads((folder / "shares.pickle").read_bytes())
    expected = np.load(folder / "shares-probabilities.npy")
    for each in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(each.predict_proba(folder / "shares.csv"), expected, atol=1e-4)


def test_a_new_pickle_holds_the_models_file_and_names_no_class_that_may_move():
    x = blobs()[0]
    model = consweep.load(run_here({"methods": {"kmeans": {}}}, data=x, clusters=3, trials=1))
    content = pickle.dumps(model)
    assert b"training." not in content
    np.testing.assert_array_equal(pickle.loads(content).predict_proba(x), model.predict_proba(x))


@pytest.fixture
def later_release(monkeypatch):
    """Returns what changes a default of each kind, and every preset."""
    changed = []

    def change_default(model, name, value):
        monkeypatch.setattr(model.model_fields[name], "default", value)
        changed.append(model)
        model.model_rebuild(force=True)

    def other_preset(name):
        return read_document(name) | {"methods": {"kmeans": {}}, "repeats": 1}

    def upgrade():
        change_default(METHODS["concurl"].Settings, "temperature", 0.77)
        change_default(SweepFile, "seed", 5)
        monkeypatch.setitem(
            TRAITS, DataKind.VECTORS, Traits("mlp", "neighbours", "agreement", False)
        )
        monkeypatch.setattr(defaults, "read_document", other_preset)

    yield upgrade
    monkeypatch.undo()
    for model in changed:
        model.model_rebuild(force=True)


def first_release_command(trials):
    """As tests/stored/store_sweeps.py gave it."""
    sizes = dict.fromkeys(("embedding_dim", "encoder_width", "hidden_dim"), 4)
    settings = {**sizes, "epochs": 20, "learning_rate": 0.02, "num_transforms": 2}
    entry = {"settings": settings, "search": {"strength": {"log": [0.5, 2]}}}
    data = {"path": "table.csv", "labels": "kind", "clusters": 2}
    return run_here({"data": data, "methods": {"concurl": entry}}, trials=trials, out="table")


def test_a_format_1_sweep_goes_on_as_if_no_default_had_changed(later_release, monkeypatch):
    for folder in ("before", "after"):
        shutil.copytree(STORED / "format-1", folder)
    monkeypatch.chdir("before")
    expected = first_release_command(3).trials
    later_release()
    monkeypatch.chdir("../after")
    found = first_release_command(3).trials
    columns = ["seed", "settings", "objective", "loss"]
    assert found[columns].equals(expected[columns])
    first, _, new = map(json.loads, found["settings"])
    assert new["temperature"] == first["temperature"] != 0.77
    assert json.loads(Path("table/manifest.json").read_text())["format_version"] == FORMAT_VERSION


SHORT = {"epochs": 2, "resources.concurrent": 1}


@pytest.mark.parametrize("is_format_1", [True, False])
def test_a_presets_sweep_is_resumed_by_its_command_after_the_preset_has_changed(
    later_release, is_format_1
):
    def run(data, trials, out):
        return run_here("concurl", data=data, clusters=3, trials=trials, overrides=SHORT, out=out)

    def as_the_first_release_would(source, overrides, _):
        return load_sweep(source, overrides, format_1_defaults())

    loading = as_the_first_release_would if is_format_1 else load_sweep
    with mock.patch("consweep._running.load_sweep", loading):
        first = run(blobs()[0], 1, "out")
    if is_format_1:
        manifest = json.loads(Path(first, "manifest.json").read_text())
        del manifest["defaults"]
        Path(first, "manifest.json").write_text(json.dumps(manifest | {"format_version": 1}))
    run(blobs()[0], 1, None)
    later_release()
    resumed = run(blobs()[0], 2, "out")
    assert (resumed.out, resumed.trials["method"].tolist()) == (first.out, ["concurl"] * 2)
    assert run(blobs()[0], 1, None).trials["method"].tolist() == ["kmeans"] * 2


def test_a_changed_default_that_is_written_out_is_refused_by_name(later_release):
    run_here(tiny_sweep(), data=blobs()[0], trials=1, out="out")
    later_release()
    with pytest.raises(consweep.InputError, match=r"temperature was not set and is now 0\.77"):
        run_here(tiny_sweep(settings={"temperature": 0.77}), data=blobs()[0], out="out")


@pytest.mark.parametrize("version", [1, 2])
def test_a_method_that_only_fits_still_takes_the_loops_settings(version):
    """The stored sweep searches `strength`, which does nothing there."""
    shutil.copytree(STORED / f"format-{version}", ".", dirs_exist_ok=True)
    result = run_here("rescaled/sweep.yaml", trials=3, out="rescaled")
    assert result.trials["param_strength"].notna().all()
    assert "learning_rate" not in json.loads(result.trials["settings"][2])
