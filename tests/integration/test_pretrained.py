"""With real weights, which `make test-integration` downloads beforehand."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from huggingface_hub import try_to_load_from_cache
from PIL import Image
from sklearn.datasets import load_sample_images

import consweep
from orchestration.inputs.loader import InMemory, load_inputs
from orchestration.launching.staging import pack, stage_models
from orchestration.progress import ProgressCallback
from results.storage.store import Store
from search_spaces.loading import load_sweep
from training.data.prepare import feature_executor as feature_executor
from training.networks.pretrained import Backbone

from pretrained_models import DINO, RESNET, is_here
from support import command, run_here, tiny_sweep

pytestmark = pytest.mark.skipif(
    not (is_here(DINO) and is_here(RESNET)), reason="needs the weights: make test-models"
)


def crops(count, seed=0, side=48):
    """Parts of a temple and of a flower, in turn."""
    random, photos = np.random.default_rng(seed), load_sample_images().images
    corners = random.integers([20, 130], [90, 200], (count, 2))
    parts = (
        photos[i % 2][top : top + 300, left : left + 300] for i, (top, left) in enumerate(corners)
    )
    return np.stack([np.asarray(Image.fromarray(part).resize((side, side))) for part in parts])


def folder_of(model):
    return Path(try_to_load_from_cache(model, "model.safetensors")).parent


class Notes(ProgressCallback):
    def __init__(self):
        self.notes, self.counts = [], []

    def note(self, text):
        self.notes.append(text)

    def working(self, task, done=0, total=None):
        self.counts += [(done, total)] if "features" in task else []


def prepared(images, callback=None, **overrides):
    sweep = load_sweep(tiny_sweep(objective="auto"), {"data.clusters": 2, **overrides})
    return load_inputs(sweep, InMemory(images), callback=callback)[0]


def test_features_are_computed_once_with_progress_wherever_the_model_lies(monkeypatch):
    images, callback = crops(6, seed=5), Notes()
    first = prepared(images, callback, encoder="resnet18.a1_in1k")
    assert callback.counts[-1] == (6, 6)
    monkeypatch.setattr(feature_executor, "forward_in_batches", None)
    again = prepared(images, encoder=str(shutil.copytree(folder_of(RESNET), "my model")))
    np.testing.assert_array_equal(again.train.dataset.x, first.train.dataset.x)
    with pytest.raises(TypeError, match="not callable"):
        prepared(images[::-1], encoder=RESNET)


def test_photos_train_from_scratch_with_a_note_if_the_default_cannot_be_had(monkeypatch):
    monkeypatch.setattr("orchestration.inputs.encoders.DEFAULT_PRETRAINED", "nobody/nothing")
    callback = Notes()
    found = prepared(crops(6), callback)
    assert (found.train.dataset.sample_shape, found.objective.name) == ((3, 48, 48), "agreement")
    assert "from scratch" in callback.notes[0]
    with pytest.raises(consweep.InputError, match="nobody/nothing"):
        prepared(crops(6), encoder="nobody/nothing")


def test_auto_says_how_to_train_from_scratch_if_the_default_cannot_be_had(monkeypatch):
    monkeypatch.setattr("orchestration.inputs.encoders.DEFAULT_PRETRAINED", "nobody/nothing")
    with pytest.raises(consweep.InputError, match=r"(?s)nobody/nothing.*encoder=resnet18"):
        run_here("auto", data=crops(6), clusters=2)


def test_pickled_weights_are_refused():
    folder = shutil.copytree(folder_of(RESNET), "pickled")
    Path(folder, "model.safetensors").unlink()
    torch.save({}, Path(folder, "pytorch_model.bin"))
    with pytest.raises(consweep.InputError, match="safetensors"):
        Backbone.load(folder)


def test_photos_get_the_frozen_default_and_the_model_carries_it():
    sweep = tiny_sweep(settings={"epochs": 30})
    labels = np.arange(24) % 2
    result = run_here(sweep, data=crops(24), labels=labels, clusters=2, trials=1, out="out")
    assert result.summary.set_index("answer").loc["consensus", "acc"] == 1
    for example in result.samples.dropna(subset="example").itertuples():
        shown = np.asarray(Image.open(io.BytesIO(example.thumbnail)), float)
        assert np.abs(crops(24) - shown).mean(axis=(1, 2, 3)).argmin() == example.row
    assert result.samples["thumbnail"].count() == 24
    assert DINO in Path("out/manifest.json").read_text()

    new, model = crops(3, seed=1), consweep.load("out")
    assert model.predict(new).tolist() == result.predictions["cluster"][:3].tolist()
    assert command("export", "out", "--out", "m.onnx").status == 0
    batch = {"input": new.transpose(0, 3, 1, 2).astype(np.float32)}
    _, probabilities, _ = onnxruntime.InferenceSession("m.onnx").run(None, batch)
    np.testing.assert_allclose(probabilities, model.predict_proba(new), atol=1e-3)


def test_a_finetuned_encoder_moves_a_little_and_is_saved_whole():
    source = shutil.copytree(folder_of(RESNET), "model")
    before = Backbone.load(source).network.timm_model.conv1.weight.clone()
    settings = {
        "encoder": source,
        "finetune": True,
        "epochs": 1,
        "batch_size": 4,
        "readout": "codes",
    }
    run_here(tiny_sweep(settings=settings), data=crops(8), clusters=2, trials=1, out="out")
    shutil.rmtree(source)

    model = consweep.load("out")
    after = model._parts.encoder[0].network.timm_model.conv1.weight
    assert 0 < (after - before).abs().max() < 1e-4
    assert model.transform(crops(2, side=100)).shape == (2, 512)


def test_no_kernel_is_fetched_even_if_the_models_configuration_names_one(monkeypatch):
    from transformers import PreTrainedModel

    folder, asked = Path(shutil.copytree(folder_of(DINO), "model")), []
    config = json.loads((folder / "config.json").read_text())
    named = {"attn_implementation": "kernels-community/flash-attn"}
    (folder / "config.json").write_text(json.dumps(config | named))
    monkeypatch.setattr(PreTrainedModel, "set_use_kernels", lambda _, use, *__: asked.append(use))
    backbone = Backbone.load("./model")
    restored = Backbone.restore(*backbone.portable())
    assert asked == [False, False]
    assert {each.network.config._attn_implementation for each in (backbone, restored)} == {"sdpa"}


def test_a_submitted_model_folder_travels_as_data_does_and_keeps_its_name(monkeypatch):
    shutil.copytree(folder_of(RESNET), "my-model")
    sweep = load_sweep(tiny_sweep(settings={"encoder": "./my-model"}))
    fingerprint, store = Backbone.load("./my-model").fingerprint, Store("out")
    Path("job").mkdir()
    file = pack(sweep, store, Path("job"), ProgressCallback())
    for name, value in stage_models(sweep, store, ProgressCallback()).items():
        monkeypatch.setenv(name, value)
    shutil.rmtree("my-model")
    monkeypatch.chdir("job")
    assert [path.name for path in Path().iterdir()] == ["sweep.yaml"]
    assert load_sweep(file).spaces["concurl"].fixed["encoder"] == "./my-model"
    assert Backbone.load("./my-model").fingerprint == fingerprint
