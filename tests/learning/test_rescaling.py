"""The `preprocessing` setting."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_wine
from sklearn.preprocessing import normalize

from search_spaces.loading import load_sweep
from training.core.errors import InputError

from support import blobs, tiny_sweep
from trials import loaded

COUNTS = np.random.default_rng(0).poisson(0.3, (80, 40)).astype(np.float32)


def prepared(data, **keys):
    return loaded(load_sweep(tiny_sweep(**{"objective": "separation", **keys})), data)[0]


def rescaled(data, name):
    dataset = prepared(data).train.dataset
    return dataset.rescalings[name](torch.tensor(dataset.x)).numpy()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("unit", COUNTS),
        ("root", np.sqrt(COUNTS)),
        ("tfidf", np.log1p(COUNTS) * (1 + np.log(81 / (1 + (COUNTS > 0).sum(axis=0))))),
    ],
)
def test_it_works_on_the_values_as_they_were_given(name, expected):
    centred = normalize(expected) - normalize(expected).mean(axis=0)
    found = rescaled(COUNTS, name)
    np.testing.assert_allclose(found / found.std(), centred / centred.std(), atol=0.01)


def test_counts_are_known_as_counts_though_some_words_are_missing_from_the_sample():
    counts = np.random.default_rng(0).poisson(np.geomspace(0.5, 1e-4, 200), (8000, 200))
    assert "tfidf" in prepared(counts).train.dataset.sound_rescalings


def test_empty_rows_stay_empty():
    counts = np.vstack([COUNTS, np.zeros((1, 40), np.float32)])
    dataset = prepared(counts).train.dataset
    layer = dataset.rescalings["unit"]
    torch.testing.assert_close(layer(torch.tensor(dataset.x))[-1], -layer.centre * layer.factor)


def test_a_view_of_noise_is_given_little_weight():
    groups, noise = blobs(300)[0], np.random.default_rng(1).normal(size=(300, 40))
    variances = rescaled([groups, noise], "weighted").var(axis=0)
    assert variances[6:].sum() < 0.25 * variances[:6].sum()


def test_the_units_of_a_table_of_measurements_have_no_say_in_the_graph():
    wide = np.hstack([load_wine().data] * 2)
    assert prepared(wide).train.dataset.sound_rescalings == ("cosine",)
    assert prepared(COUNTS).train.dataset.sound_rescalings == ("cosine", "unit", "root", "tfidf")


def test_one_that_the_data_cannot_take_is_refused_with_those_that_it_can():
    with pytest.raises(InputError, match=r"'tfidf' needs counts.*standard, cosine, unit, robust"):
        prepared(blobs()[0], settings={"preprocessing": "tfidf"}, objective="auto")


@pytest.mark.parametrize("name", ["robust", "rank", "range", "raw"])
def test_one_mistyped_cell_does_not_flatten_its_column(name):
    clean = blobs(300)[0]
    mistyped = clean.copy()
    mistyped[5, 0] = 99999
    spreads = [np.delete(rescaled(x, name), 5, axis=0).std(axis=0) for x in (clean, mistyped)]
    np.testing.assert_allclose(*spreads, rtol=0.1)


def test_depth_makes_rows_with_the_same_proportions_equal():
    found = rescaled(np.vstack([COUNTS, 7 * COUNTS[:1]]), "depth")
    np.testing.assert_allclose(found[-1], found[0], atol=1e-3)
