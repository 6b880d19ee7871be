"""Our features against those of transformers' and timm's own pipelines."""

from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import transformers as hf
from PIL import Image
from sklearn.datasets import load_sample_images

from orchestration.inputs.loader import InMemory, load_inputs
from search_spaces.loading import load_sweep
from training.migrations.sweeps import framed_as_before
from training.networks.pretrained import Backbone

from pretrained_models import DINO, RESNET, is_here
from support import tiny_sweep

needs_weights = pytest.mark.skipif(
    not (is_here(DINO) and is_here(RESNET)), reason="needs the weights: make test-models"
)
FORMAT_2_DINO = "a0c727e4a2f73b5a"
"""The fingerprint that release 3887e54 stored for it."""
TINY = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
}
PATCHES = {**TINY, "image_size": 32, "patch_size": 8}
CROP = {"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 32}}


def class_token(model, inputs):
    return model.base_model(**inputs).last_hidden_state[:, 0]


def pooled(model, inputs):
    return model(**inputs).pooler_output


def unmasked(model, inputs):
    model.config.mask_ratio = 0.0
    return class_token(model, inputs)


UNLIKE_MODELS = {
    "stretched to an oblong": lambda: (
        hf.ViTForImageClassification(hf.ViTConfig(**PATCHES | {"image_size": [32, 48]})),
        hf.ViTImageProcessor(size={"height": 32, "width": 48}),
        class_token,
    ),
    "cropped by a share": lambda: (
        hf.ConvNextModel(hf.ConvNextConfig(hidden_sizes=[4, 4, 8, 8], depths=[1] * 4)),
        hf.ConvNextImageProcessor(size={"shortest_edge": 48}, crop_pct=0.75),
        pooled,
    ),
    "projected": lambda: (
        hf.CLIPModel(hf.CLIPConfig(text_config=TINY, vision_config=PATCHES, projection_dim=6)),
        hf.CLIPImageProcessor(**CROP),
        lambda model, inputs: model.get_image_features(**inputs).pooler_output,
    ),
    "blue first": lambda: (
        hf.ResNetModel(hf.ResNetConfig(embedding_size=4, hidden_sizes=[8, 8], depths=[1, 1])),
        hf.MobileViTImageProcessor(**CROP),
        lambda model, inputs: pooled(model, inputs).flatten(1),
    ),
    "masked in training": lambda: (
        hf.ViTMAEModel(hf.ViTMAEConfig(**PATCHES)),
        hf.ViTImageProcessor(size={"height": 32, "width": 32}, resample=1),
        unmasked,
    ),
}


def photos(sizes):
    wholes = load_sample_images().images
    return [Image.fromarray(wholes[n % 2][: 427 - 40 * n]).resize(s) for n, s in enumerate(sizes)]


SIZES = {
    "mixed": [(640, 400), (300, 500), (90, 70), (333, 333)],
    "small and alike": [(28, 20)] * 4,
}


def our_features(images, encoder):
    """From files, as a sweep computes them."""
    Path("photos").mkdir()
    for number, image in enumerate(images):
        image.save(f"photos/{number}.png")
    sweep = load_sweep(tiny_sweep("photos"), {"data.clusters": 2, "encoder": encoder})
    (data,) = load_inputs(sweep, InMemory())
    scaling = data.preprocessing.scaling
    features = data.train.dataset.x / scaling.factor + scaling.centre
    return features, scaling.kept, data.preprocessing.frozen


def check_alike(ours, kept, theirs, most_error):
    """Against how far the images' features lie from one another, as clustering sees it."""
    theirs = theirs.numpy()[:, kept]
    spread = np.linalg.norm(theirs - theirs.mean(axis=0))
    assert np.linalg.norm(ours - theirs) / spread < most_error


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("kind", UNLIKE_MODELS)
def test_unlike_models_see_what_their_processor_shows_them(kind, sizes):
    torch.manual_seed(0)
    model, processor, features_of = UNLIKE_MODELS[kind]()
    model.eval().save_pretrained("model")
    processor.save_pretrained("model")
    images = photos(SIZES[sizes])
    ours, kept, backbone = our_features(images, "./model")
    with torch.no_grad():
        check_alike(ours, kept, features_of(model, processor(images, return_tensors="pt")), 0.005)
        pixels = torch.rand(2, 3, 20, 30)
        restored = Backbone.restore(*backbone.portable())
        torch.testing.assert_close(restored(pixels), backbone(pixels))


@needs_weights
@pytest.mark.parametrize("sizes", SIZES)
def test_the_default_model(sizes):
    images = photos(SIZES[sizes])
    inputs = hf.AutoImageProcessor.from_pretrained(DINO)(images, return_tensors="pt")
    with torch.no_grad():
        theirs = pooled(hf.AutoModel.from_pretrained(DINO), inputs)
    check_alike(*our_features(images, DINO)[:2], theirs, 0.015)


@needs_weights
@pytest.mark.parametrize("sizes", SIZES)
def test_a_timm_model(sizes):
    images = photos(SIZES[sizes])
    model = timm.create_model(f"hf-hub:{RESNET}", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with torch.no_grad():
        theirs = model(torch.stack([transform(image) for image in images]))
    check_alike(*our_features(images, RESNET)[:2], theirs, 0.005)


@needs_weights
def test_a_sweep_of_format_2_goes_on_with_the_size_that_it_began_with():
    backbone = Backbone.load(DINO)
    assert backbone.spec.framing.resized == (256, 256)
    assert framed_as_before(backbone, [FORMAT_2_DINO]).spec.framing.resized == (255, 255)
