"""The tree of an answer: its levels, its titles, and the number of clusters that is chosen."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

import consweep
from orchestration.inputs.held_out import InMemory
from orchestration.inputs.loader import read_inputs
from search_spaces.loading import load_sweep
from training.answer.titles import _phrases

from groups import TABLE, TRUTH, check_tree, clusters_of, hints_for, number_of, sweep
from support import command, run_here

KMEANS = {"methods": {"kmeans": {}}, "objective": "validity"}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Elms and firs share a cluster."""
    return sweep(clusters=4, out=tmp_path_factory.mktemp("tree") / "out")


@pytest.fixture
def result(stored):
    return consweep.Result(shutil.copytree(stored, "out"))


def level_with(result, count):
    return int(result.tree.groupby("level").size().eq(count).idxmax())


def test_every_level_can_be_taken_and_the_model_follows(result):
    check_tree(result)
    levels, trials = result.tree.groupby("level")["samples"].apply(sorted), result.trials
    assert {4, 5} <= set(levels.map(len))
    for level, sizes in levels.drop(level_with(result, 4)).items():
        assert command("edit", "out", "level", level).status == 0
        check_tree(result)
        assert sorted(result.clusters["samples"]) == sizes
        assert (consweep.load(result).predict(TABLE) == clusters_of(result)).mean() > 0.98
    consweep.edit(result, "level", level_with(result, 5))
    assert adjusted_rand_score(TRUTH, clusters_of(result)) > 0.98
    assert_frame_equal(result.trials, trials)


def test_going_to_other_levels_and_back_loses_no_name_and_no_hint(result):
    sweep(clusters=4, hints=hints_for("ash", "beech", "cedar"))
    before, own = result.predictions, level_with(result, 4)
    consweep.edit(result, "level", 1)
    assert any(" + " in name for name in result.clusters["label"].dropna())
    consweep.edit(result, "level", result.tree["level"].max())
    check_tree(result)
    assert result.predictions["label"][:3].tolist() == ["ash", "beech", "cedar"]
    consweep.edit(result, "level", own)
    assert_frame_equal(result.predictions, before)


def test_a_split_undoes_a_merge_and_other_clusters_keep_their_titles(result):
    before, titles = clusters_of(result), result.clusters.set_index("cluster")["title"]
    ash, elm, cedar = (number_of(result, name) for name in ("ash", "elm", "cedar"))
    consweep.edit(result, "merge", ash, elm)
    check_tree(result)
    consweep.edit(result, "split", ash)
    check_tree(result)
    assert adjusted_rand_score(before, clusters_of(result)) == 1
    assert result.clusters.set_index("cluster")["title"][cedar] == titles[cedar]


@pytest.mark.parametrize(("level", "message"), [("99", "There are: 1 ("), (None, "already")])
def test_a_level_that_is_absent_or_taken_is_refused(result, level, message):
    outcome = command("edit", "out", "level", level or level_with(result, 4))
    assert (outcome.status, message in outcome.err) == (2, True)


def test_a_rare_group_among_many_features_is_a_node_of_its_own():
    random = np.random.default_rng(0)
    kinds = np.repeat([0, 1, 2], [600, 600, 12])
    centres = random.normal(size=(3, 64))
    centres[2] = centres[0] + 0.8 * random.normal(size=64)
    result = run_here(
        KMEANS, data=centres[kinds] + random.normal(size=(1212, 64)), clusters=2, trials=1
    )
    parents, nodes = result.tree.set_index("node")["parent"], result.predictions["leaf"]
    overlaps = []
    while nodes.notna().all():
        is_in = nodes == nodes[kinds == 2].mode()[0]
        overlaps.append((is_in & (kinds == 2)).sum() / (is_in | (kinds == 2)).sum())
        nodes = nodes.map(parents)
    assert max(overlaps[1:]) > 0.8


def rows_that_meet(title, frame):
    meets = pd.Series(True, frame.index)
    for condition in title.split(", "):
        name, sign, value = re.fullmatch(r"(\w+) (>|≤|=|≠|\S+ to) (.+)", condition).groups()
        if sign in "=≠":
            meets &= frame[name].eq(value) == (sign == "=")
        else:
            low, high = (
                float(each.replace(",", ""))
                for each in {">": (value, "inf"), "≤": ("-inf", value)}.get(
                    sign, (sign[:-3], value)
                )
            )
            meets &= frame[name].between(low, high, "right")
    return meets


def test_a_tables_titles_are_conditions_in_its_own_units_that_pick_out_the_rows():
    random, kinds = np.random.default_rng(0), np.arange(400) % 4
    frame = pd.DataFrame(
        {
            "income": random.normal(np.array([20_000, 50_000, 80_000, 80_000])[kinds], 3000),
            "visits": random.poisson(np.array([2, 2, 2, 40])[kinds]),
            "plan": np.array(["free", "paid", "paid", "paid"])[kinds],
        }
    )
    result = run_here(KMEANS, data=frame, clusters=4, trials=1)
    for row in result.clusters.itertuples():
        assert (
            rows_that_meet(row.title, frame) == (clusters_of(result) == row.cluster)
        ).mean() > 0.98
    assert consweep.load(result).names.tolist() == result.clusters["title"].tolist()
    assert result.clusters["title"][0] in command("show", result.out).out


def test_overlapping_pairs_of_characters_become_a_phrase():
    assert _phrases(["退款", "申请", "款申", "order", "orders"]) == ["退款申请", "order"]


def chosen_for(x):
    (loaded,) = read_inputs(load_sweep("auto", {"data.path": "given"}), InMemory(x))
    return loaded.clusters


@pytest.mark.parametrize(("groups", "features"), [(3, 2), (5, 6), (30, 10), (60, 32)])
def test_without_a_number_well_separated_groups_are_counted(groups, features):
    x, _ = make_blobs(
        25 * groups + 150, features, centers=groups, center_box=(-30, 30), random_state=1
    )
    assert chosen_for(x) == groups


@pytest.mark.parametrize("seed", range(20, 24))
def test_without_a_number_a_large_noisy_topic_is_not_cut_up(seed):
    random, topics = np.random.default_rng(seed), np.repeat(range(3), (150, 50, 25))
    rates = 0.02 + 0.15 * (np.arange(240) % 3 == topics[:, None])
    assert chosen_for(random.poisson(rates * random.uniform(1, 8, (225, 1))).astype("f4")) == 3


def test_without_a_number_curved_groups_stay_whole():
    assert chosen_for(make_moons(500, noise=0.05, random_state=0)[0]) == 2


def test_doubt_about_the_number_lowers_the_estimate():
    centres = np.repeat(30 * np.eye(3, 6), 2, axis=0) + 3 * np.tile(np.eye(2, 6, 4), (3, 1))
    kinds = np.arange(360) % 6
    spreads = [4, 4, 4, 0.07, 0.9, 0.9]  # The two groups of a pair touch.
    x = centres[kinds] + np.random.default_rng(0).normal(size=(360, 6)) * spreads
    result = run_here(KMEANS, data=x, trials=2, out="open")
    count, shown = len(result.clusters), command("show", "open").out
    assert "Also good: level" in shown
    told = run_here(KMEANS, data=x, clusters=count, trials=2, out="told")
    estimates = [each.summary["estimated_acc"].max() for each in (result, told)]
    assert estimates[0] < estimates[1] - 0.02


def test_hints_choose_a_finer_level_of_a_stored_sweep_so_that_unhinted_groups_survive():
    assert sweep(clusters="2-3").evidence["clusters"].tolist() == [2, 3]
    hinted = sweep(clusters="2-3", hints=hints_for("ash", "beech", "elm", "fir", each=6))
    names = hinted.predictions.groupby(TRUTH)["label"].first()
    assert names.fillna("").tolist() == ["ash", "beech", "", "elm", "fir"]
    assert hinted.evidence["chosen"].sum() == 1
