"""Whole sweeps of the detector, and what a user does with them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from torchvision.ops import box_iou

import consweep

import pretrained_models
from annotated import detection_sweep, save_voc, scenes
from browser import PHONE, fits_the_screen, opened
from support import TIMINGS, command, run_here

CORNERS = ["x_min", "y_min", "x_max", "y_max"]
TEST = list(scenes(9, seed=2))
SEARCH = {"loss": {"choice": ["none", "fl_anchor"]}, "w_representation": {"log": [0.01, 0.1]}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    train = list(scenes(24))
    train[0][2].append(("red", 3, 3, 3, 3))
    return save_voc(tmp_path_factory.mktemp("voc"), train=train, val=scenes(9, seed=1), test=TEST)


@pytest.fixture(scope="module")
def result(folder, tmp_path_factory):
    sweep = detection_sweep(folder, settings={"epochs": 25}, data={"test": folder}, repeats=1)
    return run_here(sweep, out=tmp_path_factory.mktemp("detect") / "out")


def test_it_learns_and_is_scored_on_every_split_and_class(result):
    summary = result.summary.set_index(["split", "answer"])
    assert len(summary) == 4
    assert (summary["ap50"] > 0.7).all()
    assert (summary["ap"] < summary["ap50"]).all()
    assert summary["ap50"]["validation", "winner"] == pytest.approx(result.trials["objective"][0])
    by_class = result.classes.groupby(["split", "answer"])[["ap", "ap50", "ap75"]].mean()
    assert_frame_equal(by_class, summary[by_class.columns].sort_index())
    assert result.skipped["reason"].tolist() == ["the 'red' box (3, 3, 3, 3) has no area"]
    shown = command("show", result.out).out
    assert "ranked by validation AP50" in shown
    assert "AP50 by class, lowest first (test: winner" in shown


def test_predict_writes_the_boxes_of_the_table_in_each_images_own_pixels(result, folder):
    files = [f"{folder}/JPEGImages/{name}.png" for name, *_ in TEST]
    Path("new").mkdir()
    for file in files:
        shutil.copy(file, "new")
    Path("new/broken.png").write_text("no image")
    outcome = command("predict", result.out, "new", "--out", "boxes.parquet")
    assert "for 10 sample(s)" in outcome.out
    assert "broken.png" in outcome.out
    found = pd.read_parquet("boxes.parquet")
    assert list(found) == ["id", "label", "confidence", *CORNERS]
    stored = result.predictions.query("split == 'test'").dropna(subset="label")
    np.testing.assert_allclose(found[CORNERS], stored[CORNERS], atol=0.05)
    hits = []
    for name, _, boxes in TEST:
        own = found[(found["id"] == f"{name}.png") & (found["confidence"] > 0.3)]
        for label, *corners in boxes:
            alike = torch.tensor(own[own["label"] == label][CORNERS].to_numpy())
            hits.append(bool((box_iou(alike, torch.tensor([corners])) > 0.5).any()))
    assert np.mean(hits) > 0.7


def test_the_table_has_the_annotations_as_they_were_given(result):
    truth = result.predictions.query("split == 'test'").dropna(subset="truth")
    expected = [list(box) for *_, boxes in TEST for box in boxes]
    assert truth[["truth", *CORNERS]].to_numpy().tolist() == expected


def test_the_model_takes_images_in_python_and_says_what_it_cannot_do(result):
    model, image = consweep.load(result), TEST[0][1]
    assert model.classes.tolist() == ["<b>=blue", "red"]
    assert_frame_equal(model.predict([np.asarray(image)]), model.predict(image))
    for use in (model.predict_proba, model.transform, model.is_outlier):
        with pytest.raises(consweep.InputError, match="A detector has only `predict`"):
            use(image)
    with pytest.raises(consweep.InputError):
        model.predict(pd.DataFrame({"a": [1.5, 2.5]}))
    assert "cannot be exported" in command("export", result.out, "--out", "m.onnx").err


def test_the_report_draws_the_boxes_and_keeps_labels_as_text(result):
    with opened(Path(result.out, "report.html"), PHONE) as page:
        assert "A detector of 2 classes" in page.locator("h1").inner_text()
        assert page.locator("figure svg image").count() == 6
        assert page.locator("figure rect.found").count() >= 6
        assert page.locator("figure rect.annotated").count() >= 6
        assert page.locator(".legend .name").all_inner_texts() == ["<b>=blue", "red"]
        assert fits_the_screen(page)
    shared = Path(result.write_report("shared.html", samples=False)).read_text(encoding="utf-8")
    assert "data:image/webp" not in shared


def test_a_search_is_pruned_and_extended_as_if_unbroken(folder):
    sweep = detection_sweep(folder, search=SEARCH, pruning={"grace": 0.5, "keep": 0.01})
    whole = run_here(sweep, trials=6, out="whole")
    assert set(whole.trials["state"]) == {"complete", "pruned"}
    run_here(sweep, trials=3, out="parts")
    parts = run_here(sweep, trials=6, out="parts")
    assert_frame_equal(parts.trials.drop(columns=TIMINGS), whole.trials.drop(columns=TIMINGS))
    assert len(consweep.query("parts", "SELECT ap50 FROM epochs WHERE ap50 IS NOT NULL")) > 6
    assert parts.study().best_value == parts.summary["ap50"].item()


def test_other_boxes_make_another_sweep(folder):
    shutil.copytree(folder, "voc")
    run_here(detection_sweep("voc", settings={"epochs": 1}), out="out")
    file = Path("voc/Annotations/scene 0-01.xml")
    file.write_text(file.read_text().replace("</xmin>", ".5</xmin>"))
    with pytest.raises(consweep.InputError, match="the labels were changed"):
        run_here(detection_sweep("voc", settings={"epochs": 1}), out="out")


def test_two_workers_train_one_detector_on_ray(folder):
    sweep = detection_sweep(folder, settings={"epochs": 25})
    trials = run_here(sweep, workers=2, address=None, out="out").trials
    assert trials["state"].tolist() == ["complete"], trials["error"][0]
    assert trials["ap50"].item() > 0.7


@pytest.mark.skipif(not pretrained_models.is_here(pretrained_models.RESNET), reason="no weights")
def test_a_saved_detector_holds_its_pretrained_backbone(folder):
    shutil.copytree(pretrained_models.folder_of(pretrained_models.RESNET), "backbone")
    sweep = detection_sweep(folder, settings={"encoder": "./backbone"}, data={"test": folder})
    result = run_here(sweep, out="out")
    shutil.rmtree("backbone")
    found = consweep.load("out").predict([image for _, image, _ in TEST[:1]])
    stored = result.predictions.query("split == 'test' and row == 0").dropna(subset="label")
    assert len(found) > 0
    np.testing.assert_allclose(found["confidence"], stored["confidence"], atol=1e-3)
