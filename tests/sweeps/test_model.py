import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import consweep
from training.clustering.metrics import label_scores

from support import blobs, command, run_here, tiny_sweep


def table(samples, seed):
    x, labels = blobs(samples, seed=seed)
    frame = pd.DataFrame(x * [1000, 1, 1, 1, 0.001, 1], columns=list("abcdef"))
    frame.loc[1, "f"] = np.nan
    ids = [f"=cmd|{number}" for number in range(samples)]
    return frame.assign(id=ids, same=1, colour=np.array(["red", "green", "blue"])[labels]), labels


NEW, NEW_LABELS = table(60, seed=1)


@pytest.fixture(scope="module")
def table_sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    table(120, seed=0)[0].to_csv(folder / "t.csv", sep=";", decimal=",", index=False)
    run_here(tiny_sweep(folder / "t.csv", settings={"epochs": 16}), out=folder / "first")
    (folder / "t.csv").unlink()
    return shutil.move(folder / "first", folder / "moved")


@pytest.fixture(scope="module")
def digits():
    digits = load_digits()
    chosen = digits.target < 3
    return digits.images[chosen], digits.target[chosen]


@pytest.fixture(scope="module")
def image_sweep(digits, tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    save_images(folder / "train", digits[0][:300], side=16)
    (folder / "train/150 broken.png").write_text("not an image")
    sweep = tiny_sweep(folder / "train", settings={"encoder_width": 8, "epochs": 12})
    return run_here(sweep, trials=2, out=folder / "out")


def save_images(folder, images, side, mode="L"):
    Path(folder).mkdir()
    for number, image in enumerate(images):
        picture = Image.fromarray((image * 15).astype(np.uint8)).resize((side, side))
        picture.convert(mode).save(Path(folder, f"{number:03}.png"))


def by_onnx(out, x):
    assert command("export", out, "--out", "model.onnx").status == 0
    session = onnxruntime.InferenceSession("model.onnx")
    return session.run(None, {"input": x.astype(np.float32)}), session.get_modelmeta()


def test_a_moved_sweep_predicts_new_rows(table_sweep):
    model = consweep.load(table_sweep)
    clusters, probabilities = model.predict(NEW), model.predict_proba(NEW)
    assert label_scores(clusters, NEW_LABELS)["acc"] > 0.95
    np.testing.assert_array_equal(probabilities.argmax(axis=1), clusters)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert model.transform(NEW).shape == (60, model.width)


def test_columns_are_matched_by_name(table_sweep):
    model = consweep.load(table_sweep)
    shuffled = NEW[NEW.columns[::-1]].drop(columns=["id", "same"]).assign(extra=1.5)
    np.testing.assert_array_equal(model.predict_proba(shuffled), model.predict_proba(NEW))
    with pytest.raises(consweep.InputError, match=r"lacks 1 column.*colour.*Did you mean 'color'"):
        model.predict(NEW.rename(columns={"colour": "color"}))
    with pytest.raises(consweep.InputError, match="has 6 features, but the model needs 9"):
        model.predict(blobs()[0])


def test_a_result_does_not_depend_on_its_batch(table_sweep):
    model = consweep.load(table_sweep)
    rows = NEW.assign(colour=["mauve", *NEW["colour"][1:]])
    with pytest.warns(UserWarning, match="mauve"):
        alone = np.concatenate([model.predict_proba(rows[i : i + 1]) for i in range(5)])
    np.testing.assert_allclose(alone, model.predict_proba(rows)[:5], atol=1e-5)


@pytest.mark.parametrize("rows", [1, 20_000])
def test_the_command_writes_a_row_for_each_sample(table_sweep, rows):
    data = NEW.sample(rows, replace=True, random_state=0)
    data.to_csv("new.csv", index=False)
    for name in ("p.csv", "deep/p.parquet"):
        assert command("predict", table_sweep, "new.csv", "--out", name).status == 0
    as_csv, as_parquet = pd.read_csv("p.csv"), pd.read_parquet("deep/p.parquet")
    assert list(as_parquet) == ["id", "cluster", "confidence", "outlier", "name", "novelty"]
    assert as_parquet["id"].tolist() == data["id"].tolist()
    assert as_csv["id"].tolist() == ("'" + data["id"]).tolist()
    assert as_csv["cluster"].tolist() == consweep.load(table_sweep).predict(data).tolist()


@pytest.mark.parametrize(
    ("out", "message"), [("new.csv", "would replace the data"), ("p.txt", "must end in")]
)
def test_the_command_refuses_a_bad_destination(table_sweep, out, message):
    NEW.to_csv("new.csv")
    before = Path("new.csv").read_bytes()
    outcome = command("predict", table_sweep, "new.csv", "--out", out)
    assert outcome.status == 2
    assert message in outcome.err
    assert Path("new.csv").read_bytes() == before


def test_onnx_agrees_on_a_table(table_sweep):
    encoded = pd.get_dummies(NEW, columns=["colour"], prefix_sep="=")
    names = [*"abcdef", "colour=blue", "colour=green", "colour=red"]
    x = encoded[names].fillna(np.inf).to_numpy()
    (clusters, probabilities, embedding), meta = by_onnx(table_sweep, x)
    model = consweep.load(table_sweep)
    assert json.loads(meta.custom_metadata_map["features"]) == names
    np.testing.assert_array_equal(clusters, model.predict(NEW))
    np.testing.assert_allclose(probabilities, model.predict_proba(NEW), atol=1e-4)
    np.testing.assert_allclose(embedding, model.transform(NEW), atol=1e-4)


def test_an_unreadable_image_is_recorded_and_shifts_no_row(image_sweep):
    assert image_sweep.skipped[["row", "id"]].to_numpy().tolist() == [[150, "150 broken.png"]]
    assert image_sweep.predictions.set_index("row").loc[151, "id"] == "150.png"
    assert set(image_sweep.assignments["row"]) == set(range(301)) - {150}


def test_the_model_follows_the_consensus_and_takes_other_sizes_and_modes(image_sweep, digits):
    """Whether so short a sweep finds the digits is luck. Its model must give its own clusters."""
    consensus = image_sweep.predictions["cluster"].to_numpy()
    assert np.bincount(consensus).max() < 0.9 * len(consensus)
    assert image_sweep.summary.set_index("answer").loc["model", "agreement"] > 0.9
    save_images("large", digits[0][:300], side=64, mode="RGB")
    assert (consweep.load(image_sweep).predict("large") == consensus).mean() > 0.9


def test_an_unreadable_image_gets_no_cluster(image_sweep, digits):
    save_images("new", digits[0][:2], side=16)
    Path("new/000 broken.jpg").touch()
    with pytest.warns(UserWarning, match="000 broken.jpg"):
        assert (consweep.load(image_sweep).predict("new") == -1).tolist() == [True, False, False]
    assert "000 broken.jpg" in command("predict", image_sweep.out, "new", "--out", "p.csv").out
    assert pd.read_csv("p.csv")["cluster"].isna().tolist() == [True, False, False]


def test_onnx_agrees_on_images(image_sweep, digits):
    images = np.kron(digits[0][300:307], np.full((2, 2), 15)).astype(np.uint8)
    (clusters, probabilities, _), _ = by_onnx(image_sweep.out, images[:, None])
    model = consweep.load(image_sweep)
    np.testing.assert_array_equal(clusters, model.predict(images))
    np.testing.assert_allclose(probabilities, model.predict_proba(images), atol=1e-4)


def test_a_damaged_model_is_named(table_sweep):
    file = Path(shutil.copytree(table_sweep, "copy"), "models/condition-0.safetensors")
    file.write_bytes(file.read_bytes()[:-10])
    with pytest.raises(consweep.InputError, match=r"condition-0\.safetensors"):
        consweep.load("copy")


def test_the_estimator_works_with_clone_in_a_pipeline_and_on_twenty_samples():
    x, labels = blobs(20)
    sweep = tiny_sweep(settings={"batch_size": 128, "epochs": 40})
    estimator = consweep.SweepClustering(3, sweep=sweep, trials=2, address="none")
    pipeline = clone(make_pipeline(StandardScaler(), estimator))

    found = pipeline.fit_predict(x)

    assert label_scores(found, labels)["acc"] >= 0.9
    assert pipeline[-1].get_params() == estimator.get_params()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(pipeline)).predict(x), found)
    assert pipeline.set_output(transform="pandas").transform(x).shape == (20, 16)
    assert list(Path().iterdir()) == []
    with pytest.raises(NotFittedError):
        clone(pipeline[-1]).predict(x)
