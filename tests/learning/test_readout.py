"""Read-outs and codes that do not assume equal sizes."""

import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score

from consweep import InputError
from search_spaces.defaults import Defaults
from search_spaces.loading import load_sweep
from training.clustering.embeddings import fit_components
from training.learning.losses.clustering import sinkhorn
from training.learning.losses.transport import partial_codes
from training.selection import best_readout
from training.selection.validity.reference import Reference

from support import format_1_defaults, run_here, tiny_sweep
from trials import finished, new_trial, on_cpu


def long_tail(seed=0):
    """One large, long group and two small ones. k-means cuts the large one."""
    random, labels = np.random.default_rng(seed), np.repeat([0, 1, 2], [500, 40, 25])
    x = random.normal(size=(len(labels), 6)) * np.where(labels[:, None] == 0, [4, *[1] * 5], 1)
    x[labels == 1, 1] += 9
    x[labels == 2, 2] += 9
    return (x / 2).astype(np.float32), labels


@pytest.mark.parametrize(
    ("method", "sizes"),
    [
        ("concurl", {}),
        ("act", {}),
        # The usual tiny one has too few units to keep the small groups apart.
        ("protocol", {"encoder_width": 64, "latent_dim": 16, "learning_rate": 1e-3}),
    ],
)
def test_by_default_it_keeps_a_large_group_whole_where_kmeans_cuts_it(method, sizes):
    data = on_cpu(*long_tail())
    best, kmeans = (
        finished(new_trial(data, method, **sizes, **own)).history[-1]["ari"]
        for own in ({"readout": "best"}, {"readout": "kmeans"})
    )
    assert kmeans < 0.6 < 0.9 < best
    assert load_sweep(method).spaces[method].settings({}).picks_readout


def test_beyond_its_sample_and_for_new_data_rows_join_their_nearest(monkeypatch):
    monkeypatch.setattr(best_readout, "MAX_READOUT_ROWS", 400)
    (x, labels), (new_x, new_labels) = long_tail(), long_tail(seed=1)
    sweep = tiny_sweep(settings={"readout": "best", "epochs": 4}, objective="modularity")
    given = {"data": x, "labels": labels, "test": new_x, "test_labels": new_labels}
    result = run_here(sweep, **given, trials=1, out="out")
    assert (result.summary.query("answer == 'winner'")["ari"] > 0.9).tolist() == [True, True]
    assert adjusted_rand_score(labels, result.predictions["cluster"]) > 0.9


def test_it_takes_more_rows_than_the_classical_methods_fit_to(monkeypatch):
    """With hundreds of clusters it does."""
    data = on_cpu(*long_tail())
    Reference.of(data.dataset)
    monkeypatch.setattr(fit_components, "__defaults__", (100,))
    assert len(finished(new_trial(data, epochs=1)).assignments) == 565


def test_a_sweep_from_before_a_setting_existed_gets_what_it_had():
    format_1 = Defaults.today(format_1_defaults())
    assert format_1.of_method("act")["readout"] == "kmeans"
    assert format_1.of_method("score")["projection"] == "plain"
    assert Defaults.today().of_method("act")["readout"] == "best"


def test_partial_codes_follow_unequal_sizes_where_sinkhorn_evens_them():
    labels = torch.tensor([0] * 80 + [1] * 15 + [2] * 5)
    noise = torch.randn(2, 100, 3, generator=torch.Generator().manual_seed(0))
    scores = 0.8 * torch.eye(3)[labels] + 0.05 * noise
    partial = partial_codes(scores, mass=1, epsilon=0.05, kl_weight=0.1)
    assert (partial.argmax(dim=2) == labels).all()
    assert (sinkhorn(scores, iterations=50).argmax(dim=2) == labels).float().mean() < 0.7
    half = partial_codes(scores, mass=0.5, epsilon=0.05, kl_weight=0.1)
    assert half.sum(dim=2).mean().item() == pytest.approx(1, abs=0.01)


def test_a_word_that_only_one_method_knows_is_set_for_that_one():
    sweep = tiny_sweep(methods={"concurl": {}, "act": {}, "kmeans": {}})
    by_grid = load_sweep(sweep | {"grid": {"readout": ["codes"]}}).conditions[0]
    for spaces in (load_sweep(sweep, {"readout": "codes"}).spaces, by_grid.spaces):
        assert [s.settings({}).readout for s in spaces.values()] == ["codes", "best", "kmeans"]
    with pytest.raises(InputError, match="Did you mean 'codes'"):
        load_sweep(sweep, {"readout": "code"})
