"""The answers of the `auto` preset, as it is shipped."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from training.clustering.consensus import renumbered

import hard_cases
from support import blobs, command, run_here


@pytest.mark.parametrize(
    ("case", "least"),
    [
        (hard_cases.counts_of_varying_depth, 0.97),
        (hard_cases.iris, 0.85),
        (hard_cases.groups_of_islands, 1),
        (hard_cases.unrelated_categories, 0.99),
        (hard_cases.one_mistyped_cell, 0.99),
        (hard_cases.very_unequal_sizes, 1),
    ],
)
def test_a_plain_answer_is_found_and_not_warned_against(case, least):
    x, labels = case(np.random.default_rng(3))
    result = run_here("auto", data=x, labels=labels, clusters=len(set(labels)), out="out")
    assert result.summary.query("answer == 'consensus'")["balanced_acc"].item() >= least
    shown = command("show", "out").out
    assert "Do not rely" not in shown
    assert "Trust: Low" not in shown


def test_neither_the_order_of_the_rows_nor_copies_decide_the_answer():
    x, species = hard_cases.iris(None)
    order, copied = np.random.default_rng(0).permutation(150), np.r_[:150, [3] * 30, [120] * 10]
    plain, shuffled, with_copies = (
        run_here("auto", data=data, clusters=3).predictions["cluster"].to_numpy()
        for data in (x, x[order], x[copied])
    )
    assert adjusted_rand_score(plain[order], shuffled) == 1
    assert (renumbered(with_copies[:150], species, 3) == species).mean() > 0.9
    assert len(set(with_copies[copied == 3])) == 1


def test_without_a_number_of_clusters_it_finds_one():
    x, labels = blobs(200, clusters=4)
    result = run_here("auto", data=x, trials=6)
    assert adjusted_rand_score(labels, result.predictions["cluster"]) > 0.97
    assert len(result.evidence) > 8


def test_what_is_known_of_the_sizes_chooses_between_answers():
    """Three groups in a row can be made two in two ways."""
    groups = np.repeat([0, 1, 2], [150, 120, 30])
    x = np.random.default_rng(0).normal(size=(300, 5))
    x[:, :4] += np.array([0, 3, 8])[groups, None]

    def smallest(sizes):
        result = run_here("auto", data=x, clusters=2, overrides={"data.sizes": sizes})
        return result.clusters["samples"].min()

    assert smallest("equal") > 140
    assert smallest("unequal") == 30


def test_a_second_answer_that_is_as_good_is_kept_and_pointed_out():
    """Four groups at the corners of a square pair off in two ways."""
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]).repeat(60, axis=0)
    x = 10 * corners + np.random.default_rng(0).normal(size=(240, 2))
    found = run_here("auto", data=x, clusters=2, out="out").predictions
    assert found["runner_up"].notna().all()
    assert adjusted_rand_score(found["cluster"], found["runner_up"]) < 0.5
    shown = command("show", "out").out
    assert "Another answer is about as likely" in shown
    assert "Trust: High" not in shown
