import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.sparse

import consweep
from training.core.errors import InputError
from training.data.embedding import views

from support import ROOT, command, read, run_here

SWEEP = {"methods": {"kmeans": {}}, "data": {"path": "unused", "clusters": 3}}
CELLS = ROOT / "tests/stored/cells.h5ad"
"""Written by anndata 0.12.19: 30 cells of three kinds, in which genes 0, 1 and 2 are high."""


def counts(rows, columns, seed=0):
    """Half of each row's 20 words are among the 40 of its topic."""
    random, topics = np.random.default_rng(seed), np.arange(rows) % 3
    own = 40 * topics[:, None] + random.integers(0, 40, (rows, 10))
    words = np.hstack([own, random.integers(0, columns, (rows, 10))])
    places = (np.repeat(np.arange(rows), 20), words.ravel())
    return scipy.sparse.csr_array((np.ones(words.size), places), (rows, columns)), topics


def test_a_matrix_that_no_memory_would_hold_dense_is_clustered_and_predicted():
    x, topics = counts(3000, 10_000_000)
    scipy.sparse.save_npz("x.npz", x)
    assert "3,000 samples, a sparse matrix" in command("inspect", "x.npz").out
    result = run_here(SWEEP, data="x.npz", labels=topics, trials=1, out="out")
    answer = result.predictions["cluster"]
    assert result.summary.set_index("answer").loc["consensus", "acc"] > 0.99
    columns = result.features["feature"].str.extract(r"\[(\d+)\]")[0].astype(int)
    assert (answer[columns // 40].to_numpy() == result.features["cluster"]).all()

    model = consweep.load("out")
    assert (model.predict(counts(30, 10_000_000, seed=1)[0]) == answer[:30]).all()
    with pytest.raises(InputError, match="has 500 features, but the model needs 10,000,000"):
        model.predict(counts(30, 500)[0])
    assert len(run_here(SWEEP, data=x.tocsc(), labels=topics, trials=2, out="out").trials) == 2


def test_a_classifier_fits_the_reduction_to_its_training_rows_alone():
    x, topics = counts(300, 1_000_000)
    sweep = {"data": {"path": "unused"}, "methods": {"score": {"settings": {"epochs": 10}}}}
    result = run_here(sweep, data=x, labels=topics, trials=1, out="out")
    assert result.trials["objective"][0] > 0.9
    trained = result.predictions.query("split == 'train'")["row"]
    kept = consweep.load("out")._parts.preprocessing.embedded[0].embedder.portable()[1]["kept"]
    assert kept.tolist() == np.flatnonzero(np.bincount(x[trained].indices) >= 2).tolist()


def test_anndata_gives_its_cells_genes_and_labels():
    found = read(CELLS, labels="kind")
    assert found.x.shape == (30, 12)
    assert (found.ids[:2], found.features[:2]) == (["cell0", "cell1"], ["gene0", "gene1"])
    assert found.labels[:4] == ["B", "T", "NK", None]


@pytest.mark.parametrize("is_reduced", [False, True])
def test_genes_are_found_by_name(monkeypatch, is_reduced):
    if is_reduced:
        monkeypatch.setattr(views, "MAX_DENSE_VALUES", 0)
        monkeypatch.setattr(views, "MIN_REDUCED_WIDTH", 0)
    result = run_here(SWEEP, data=CELLS, trials=1, out="out")
    telling = result.features.sort_values("difference").groupby("cluster")["feature"].last()
    assert sorted(telling) == ["gene0", "gene1", "gene2"]
    with h5py.File(shutil.copy(CELLS, "turned.h5ad"), "r+") as file:
        file["X/indices"][:] = 11 - file["X/indices"][:]
        file["var/_index"][:] = file["var/_index"][:][::-1]
    found = consweep.load("out").predict("turned.h5ad")
    assert found.tolist() == result.predictions["cluster"].tolist()
    with h5py.File("turned.h5ad", "r+") as file:
        file["var/_index"][11] = "other"
    with pytest.raises(InputError, match=r"lacks 1 feature.*gene0"):
        consweep.load("out").predict(Path("turned.h5ad"))


def test_weak_topics_among_common_words_are_not_lost_in_the_reduction():
    random, words, topics = np.random.default_rng(0), 5000, np.arange(12_000) % 3
    shares = 1 / np.arange(10, words + 10)
    ranks = random.choice(words, (len(topics), 40), p=shares / shares.sum())
    own = 300 + 1500 * topics[:, None] + random.integers(1500, size=ranks.shape)
    columns = np.where(random.random(ranks.shape) < 0.2, own, ranks)
    places = (np.repeat(np.arange(len(topics)), 40), columns.ravel())
    x = scipy.sparse.csr_array((np.ones(columns.size), places))
    result = run_here(SWEEP, data=x, labels=topics, trials=1, out="out")
    assert result.summary.set_index("answer").loc["consensus", "acc"] > 0.85
