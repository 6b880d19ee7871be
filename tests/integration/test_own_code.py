"""Functions and scikit-learn's clusterers as methods, and functions and columns as objectives."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import normalized_mutual_info_score

import consweep
from search_spaces.loading import load_sweep
from training.core.dataset import Problem
from training.registry import method_class

from support import ROOT, blobs, command, run_here, tiny_sweep

X, LABELS = blobs()
_modules = itertools.count()


def own(code):
    """Each in a new module, since a module is imported once."""
    name = f"own_code_{next(_modules)}"
    Path(f"{name}.py").write_text(f"import numpy as np\n{code}\n")
    return f"{name}:f"


def fitted(reference, x, clusters):
    kind = method_class(reference)
    return kind(kind.Settings(), Problem(len(x), x.shape[1:], clusters)).fit(x, seed=0)


def test_the_example_reaches_rays_workers_and_its_model_needs_none_of_its_code():
    shutil.copytree(ROOT / "examples/own_code", "project")
    result = run_here("project/sweep.yaml", address=None, out="out")
    trials = result.trials
    assert set(trials["state"]) == {"complete"}, trials["error"].dropna().tolist()
    assert set(trials["method"]) == {"whitened", "dbscan"}
    assert (trials["param_min_samples"].dropna() % 1 == 0).all()
    assert not trials.query("method == 'dbscan'")["collapsed"].all()
    assert len(result.ensemble) > 1
    assert "mine:silhouette without labels" in command("show", "out").out
    assert b"mine:" not in Path("out/models/condition-0.safetensors").read_bytes()
    predicted = consweep.load("out").predict("sklearn:digits")
    assert (predicted == result.predictions["cluster"]).mean() > 0.9


def test_noise_and_surplus_clusters_join_the_nearest_row_of_a_kept_cluster():
    x = np.array([[0.0], [0.1], [0.2], [5.0], [5.1], [4.0], [1.0]], np.float32)
    reference = own("def f(x): return [7, 7, 7, 3, 3, 9, -1]")
    assert fitted(reference, x, 2)(x).tolist() == [1, 1, 1, 0, 0, 0, 1]
    assert not fitted(own("def f(x): return np.full(len(x), -1)"), x, 2)(x).any()
    with pytest.raises(ValueError, match="one whole number for each of the 7 rows"):
        fitted(own("def f(x): return x"), x, 2)


@pytest.mark.parametrize(
    "name",
    ["cluster:KMeans", "cluster:SpectralClustering", "cluster:Birch", "mixture:GaussianMixture"],
)
def test_a_clusterer_is_told_the_number_of_clusters(name):
    found = fitted(f"sklearn.{name}", X, 3)(X)
    assert normalized_mutual_info_score(LABELS, found) > 0.9


@pytest.mark.parametrize("objective", ["nmi", "function"])
def test_an_objective_that_uses_labels_is_scored_on_held_out_rows_and_says_so(objective):
    if objective == "function":
        code = "from sklearn.metrics import normalized_mutual_info_score as nmi\n"
        objective = own(f"{code}def f(assignments, labels): return nmi(labels, assignments)")
    sweep = tiny_sweep(methods={"kmeans": {}}, objective=objective, grid={"clusters": [2, 3]})
    result = run_here(sweep, data=X, labels=LABELS, test=X + 0.1, trials=1, out="out")
    np.testing.assert_allclose(result.trials["objective"], result.trials["nmi"])
    assert "validation" in set(result.predictions["split"])
    assert "labels chose the winner" in command("show", "out").out
    with pytest.raises(consweep.InputError, match="needs labels"):
        run_here(sweep, data=X, out="other")


@pytest.mark.parametrize(
    ("key", "code", "message"),
    [
        ("method", "def f(x, eps): ...", "'eps' needs a default"),
        ("method", "def f(x, smoothing=1): ...", "'smoothing' is a setting of every method"),
        ("method", "def f(): ...", "must take the samples"),
        ("method", "f = 3", "a function, or a class with `fit_predict`"),
        ("method", "from subprocess import run as f", "must be a function of your own"),
        ("objective", "from shutil import rmtree as f", "must be a function of your own"),
        ("objective", "def f(assignments, truth): ...", "nothing can be given for 'truth'"),
    ],
)
def test_code_that_cannot_be_called_is_refused_with_the_cause(key, code, message):
    reference = own(code)
    keys = {"methods": {"mine": {key: reference}}} if key == "method" else {key: reference}
    with pytest.raises(consweep.InputError, match=message):
        load_sweep(tiny_sweep(**keys))
