"""The `auto` preset, whole."""

import numpy as np
import onnxruntime
import pytest
from pandas.testing import assert_frame_equal
from sklearn.datasets import load_digits, make_circles
from sklearn.metrics import adjusted_rand_score

import consweep

from support import blobs, command, run_here

SHORT = {
    "methods.kmeans.trials": 2,
    "methods.spectral.trials": 3,
    "methods.gaussian_mixture.trials": 1,
    "methods.self_tuning.trials": 1,
    "methods.hierarchy.trials": 1,
    "methods.spectral_merged.trials": 2,
    "methods.spectral_views.trials": 1,
    "methods.concurl.min_samples": 1,
    "epochs": 4,
    "resources.concurrent": 1,
}


def documents(sizes, seed):
    """Word counts on three topics. Lengths vary so much that they hide the topics."""
    random, topics = np.random.default_rng(seed), np.repeat(range(3), sizes)
    rates = 0.02 + 0.15 * (np.arange(240) % 3 == topics[:, None])
    return random.poisson(rates * random.uniform(1, 8, (len(topics), 1))).astype("f4"), topics


X, TOPICS = documents((150, 50, 25), seed=0)
NEW_X, NEW_TOPICS = documents((20, 20, 20), seed=1)


def run(out, data=X, overrides=None, **options):
    given = {"clusters": 3, "trials": 11, "overrides": SHORT | (overrides or {}), **options}
    return run_here("auto", data=data, **given, out=out)


@pytest.fixture(scope="module")
def topics(tmp_path_factory):
    out = tmp_path_factory.mktemp("auto") / "out"
    return run(out, labels=TOPICS, clusters="2-6", test=NEW_X, test_labels=NEW_TOPICS)


def test_it_finds_unequal_topics_that_k_means_misses_and_their_number(topics):
    scores = topics.summary.set_index(["split", "answer"])["balanced_acc"]
    assert scores["train", "consensus"] > 0.95 > 0.9 > scores["train", "kmeans"]
    assert min(scores["test", "model"], scores["test", "winner"]) > 0.9
    assert topics.evidence["clusters"].tolist() == [2, 3, 4, 5, 6]
    assert topics.evidence.query("chosen")["clusters"].tolist() == [3]


def test_cheap_trials_come_first_and_the_pool_suits_the_data(topics):
    pool = (
        ["kmeans"] * 2
        + ["spectral"] * 3
        + ["spectral_merged"] * 2
        + ["self_tuning", "gaussian_mixture", "hierarchy", "concurl"]
    )
    assert topics.trials["method"].tolist() == pool
    assert set(topics.trials["state"]) == {"complete"}
    assert "weighted" not in set(topics.trials["param_preprocessing"])


def test_it_says_how_far_to_trust_the_answer(topics):
    assert topics.clusters["samples"].sum() == len(X)
    assert topics.clusters["stability"].min() > 0.8
    surest = topics.predictions.groupby("cluster")["confidence"].max()
    assert surest.min() > 0.5
    assert topics.predictions["confidence"].mean() > 0.8
    shown = command("show", topics.out).out
    assert "3 has the most support" in shown
    assert "stability" in shown
    assert "80% range" in shown
    assert "Warning" not in shown


def test_labels_change_nothing_even_across_a_resume(topics):
    run("out", clusters="2-6", trials=4)
    columns = ["row", "cluster", "confidence"]
    found = run("out", clusters="2-6").predictions
    assert_frame_equal(found[columns], topics.predictions[columns])


@pytest.mark.parametrize("preprocessing", ["tfidf", "root"])
def test_the_winners_preprocessing_travels_with_the_model(preprocessing):
    result = run("out", overrides={"preprocessing": preprocessing, "overcluster": 1}, trials=1)
    model = consweep.load(result)
    assert (model.predict(X) == result.predictions["cluster"]).mean() > 0.97
    assert command("export", "out", "--out", "m.onnx").status == 0
    (found,) = onnxruntime.InferenceSession("m.onnx").run(["probabilities"], {"input": NEW_X})
    np.testing.assert_allclose(found, model.predict_proba(NEW_X), atol=1e-3)


@pytest.mark.parametrize(
    "noise",
    [
        pytest.param(lambda random: random.normal(size=(400, 30)), id="gaussian"),
        pytest.param(lambda random: random.random((400, 8)), id="uniform"),
        pytest.param(lambda random: random.poisson(0.2, (300, 200)), id="counts"),
    ],
)
def test_it_warns_that_noise_has_no_structure(noise):
    run("out", noise(np.random.default_rng(0)), clusters=5, trials=2)
    assert "little or no structure" in command("show", "out").out
    assert consweep.Result("out").predictions["confidence"].max() < 0.7


def test_the_model_follows_clusters_that_no_line_separates():
    (x, _), (new_x, rings) = (
        make_circles(400, noise=0.04, factor=0.4, random_state=n) for n in (0, 1)
    )
    overrides = {"methods.spectral.trials": 6, "preprocessing": "standard"}
    model = consweep.load(run("out", x, overrides, clusters=2, trials=8))
    assert adjusted_rand_score(rings, model.predict(new_x)) > 0.95
    assert command("export", "out", "--out", "m.onnx").status == 0
    session = onnxruntime.InferenceSession("m.onnx")
    (found,) = session.run(["cluster"], {"input": new_x.astype("f4")})
    np.testing.assert_array_equal(found, model.predict(new_x))


def test_twenty_samples_in_two_views_get_every_kind_of_trial():
    x, groups = blobs(20, clusters=2, features=32)
    result = run("out", [x[:, :16], x[:, 16:]], labels=groups, clusters=2, trials=12)
    assert {"spectral_views", "concurl"} <= set(result.trials["method"])
    assert "failed" not in set(result.trials["state"])
    assert result.summary.query("answer == 'consensus'")["acc"].item() > 0.85


def test_small_grey_images_are_clustered_by_their_edges_and_the_model_exports():
    digits = load_digits(n_class=4)
    x = np.pad(digits.images[:300], ((0, 0), (0, 1), (1, 2))).astype("f4")  # Cells do not fit.
    overrides = {"methods.kmeans.trials": 1, "features": "gradients", "preprocessing": "standard"}
    result = run("out", x, overrides, labels=digits.target[:300], clusters=4, trials=4)
    assert result.trials["method"].tolist() == ["kmeans"] + ["spectral_gradients"] * 3
    assert result.summary.query("answer == 'model'")["acc"].item() > 0.9
    assert command("export", "out", "--out", "m.onnx").status == 0
    (found,) = onnxruntime.InferenceSession("m.onnx").run(["probabilities"], {"input": x[:, None]})
    np.testing.assert_allclose(found, consweep.load(result).predict_proba(x), atol=1e-3)


def test_many_clusters_skip_the_costly_entries_and_none_stays_empty():
    x = np.random.default_rng(0).normal(size=(240, 3))
    result = run("out", x, clusters=80)
    assert not {"gaussian_mixture", "spectral_merged", "concurl"} & set(result.trials["method"])
    assert result.predictions["cluster"].nunique() == 80


def test_edges_are_refused_for_vectors():
    with pytest.raises(consweep.InputError, match="needs small grey images"):
        run("out", overrides={"features": "gradients"})
