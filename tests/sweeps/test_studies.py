"""Grids with seeds: their paired effects, their ties, and the cells that are trained once."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy.stats import ttest_1samp

import consweep
from results.tables.differences import differences_in, estimate_of
from results.tables.findings import Findings
from results.tables.seeded_scores import Part
from search_spaces.documents import to_yaml
from search_spaces.loading import load_sweep
from search_spaces.twins import originals
from training.registry import METHODS

from support import blobs, command, run_here, tiny_sweep
from trials import new_trial, on_cpu

X, LABELS = blobs(150)
X += np.random.default_rng(1).normal(scale=3, size=X.shape).astype(np.float32)
GRID = {"imbalance_ratio": [1, 0.3], "w_consensus": [0, 1], "num_transforms": [1, 4]}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    np.save(folder / "x.npy", X), np.save(folder / "y.npy", LABELS)
    sweep = {
        "data": {"path": str(folder / "x.npy"), "labels": str(folder / "y.npy"), "clusters": 3},
        "methods": {"concurl_prototypes": {"settings": {"steps": 10, "projection_dim": 2}}},
        "grid": GRID | {"seed": [0, 1, 2]},
        "objective": "modularity",
        "budget": {"trials": 1},
    }
    return run_here(sweep, out=folder / "out")


@pytest.mark.parametrize(("score", "column"), [("ACC", "acc"), ("tail", "tail_acc")])
def test_effects_and_interactions_are_students_within_each_ratio(stored, score, column):
    answers = stored.summary.query("answer == 'consensus'")
    for ratio, own in answers.groupby("grid_imbalance_ratio"):
        cells = own.pivot(
            index="grid_seed", columns=["grid_w_consensus", "grid_num_transforms"], values=column
        )
        expected = {
            "w_consensus": cells[1].mean(axis=1) - cells[0].mean(axis=1),
            "num_transforms": (cells[0, 4] - cells[0, 1] + cells[1, 4] - cells[1, 1]) / 2,
            "w_consensus × num_transforms": cells[1, 4] - cells[1, 1] - cells[0, 4] + cells[0, 1],
        }
        found = stored.differences.dropna(subset="difference")
        found = found[(found["score"] == score) & (found["grid_imbalance_ratio"] == ratio)]
        assert found["setting"].tolist() == list(expected)
        for row, gaps in zip(found.itertuples(), expected.values(), strict=True):
            interval = ttest_1samp(gaps, 0).confidence_interval() if gaps.std() else [gaps[0]] * 2
            assert (row.difference, row.low, row.high) == pytest.approx((gaps.mean(), *interval))
    assert stored.differences["high"].max() > 0


def test_they_are_in_the_output_the_report_the_latex_and_sql(stored):
    shown = command("show", stored.out).out
    assert "Differences, seed by seed, at imbalance_ratio=0.3" in shown
    assert (
        r"w\_consensus=1 $\times$ num\_transforms=4" in Path(stored, "differences.tex").read_text()
    )
    first_screen = Path(stored, "report.html").read_text().partition('id="grid"')[0]
    assert "At imbalance_ratio=0.3: " in first_screen
    assert "<td>num_transforms=4</td>" in first_screen
    counted = consweep.query(stored, "SELECT count(*) AS n FROM differences")
    assert counted["n"][0] == len(stored.differences)


def test_cells_that_cannot_differ_are_copied_and_still_have_their_own_model(stored):
    trials = stored.trials.set_index("trial")
    copies = trials[trials["copy_of"].notna()]
    assert len(trials) == 24
    assert (
        copies.index.tolist()
        == trials.query("grid_w_consensus == 0 and grid_num_transforms == 4").index.tolist()
    )
    assert copies["acc"].tolist() == trials["acc"][copies["copy_of"]].tolist()
    assert (copies["device_seconds"] == 0).all()
    assert {json.loads(each)["num_transforms"] for each in copies["settings"]} == {4}
    last = consweep.load(stored, condition=int(copies["condition"].iloc[0]))
    assert len(set(last.predict(X))) == 3


def test_the_advised_command_adds_seeds_and_keeps_the_trials(stored):
    result = consweep.Result(shutil.copytree(stored, "out"))
    (line,) = (each for each in command("show", "out").out.splitlines() if "To add seeds" in each)
    *words, seeds = shlex.split(line.partition("consweep ")[2])
    assert seeds.startswith("grid.seed=[0,1,2,3")
    assert command(*words, "grid.seed=[0,1,2,3]", "--address", "none").status == 0
    assert_frame_equal(result.trials[:24], stored.trials)
    assert set(result.differences["seeds"]) == {4}


@pytest.mark.parametrize(
    ("gaps", "verdict"),
    [([0, 0, 0], "tie"), ([0.001, -0.001, 0], "tie"), ([0.05, 0.06, 0.055], "clear")],
)
def test_a_tie_is_called_a_tie(gaps, verdict):
    assert estimate_of(np.array(gaps, float))[3:] == (verdict, None)


def test_the_seeds_that_it_asks_for_mostly_settle_it():
    random = np.random.default_rng(0)
    firsts = [estimate_of(random.normal(0.03, 0.03, 4)) for _ in range(200)]
    needs = [each.seeds_needed for each in firsts if each.verdict == "unsettled"]
    settled = [estimate_of(random.normal(0.03, 0.03, n)).verdict == "clear" for n in needs]
    assert np.mean(settled) > 0.75
    assert np.median(needs) < 40


def test_without_seeds_equal_scores_are_a_tie_and_seeds_are_advised():
    sweep = tiny_sweep(settings={"w_consensus": 0}, search={}, grid={"num_transforms": [2, 3]})
    result = run_here(sweep, data=X, labels=LABELS, trials=1, out="out")
    assert result.differences.empty
    assert "Highest ACC: a tie of 2" in re.sub(
        "</?abbr.*?>", "", Path("out/report.html").read_text()
    )
    assert "grid.seed=[0,1,2,3,4]" in command("show", "out").out


IDLE = [
    (
        "concurl",
        {"w_consensus": 0},
        {"num_transforms": 7, "projection_dim": 3, "transform": "diagonal"},
    ),
    ("concurl", {"transform": "diagonal"}, {"projection_dim": 3}),
    ("concurl", {"transport": "sinkhorn"}, {"transport_kl_weight": 2, "transport_mass_start": 0.9}),
    ("concurl", {"w_consensus": 0}, {"consensus_trains_prototypes": True}),
    ("concurl_prototypes", {"w_consensus": 0}, {"num_transforms": 7, "projection_dim": 3}),
    (
        "protocol",
        {"rebalance": False},
        {"mass_start": 0.5, "mass_end": 0.7, "mass_ramp": 0.9, "kl_weight": 2},
    ),
    (
        "score",
        {"loss": "cross_entropy"},
        {"temperature": 2, "lambda": 2, "w_representation": 2, "gamma": 5},
    ),
    ("score", {"loss": "cross_entropy"}, {"kernel": "rbf", "bandwidth": 2}),
]


@pytest.mark.parametrize(("method", "given", "idle"), IDLE)
def test_a_setting_that_is_called_idle_changes_nothing(method, given, idle):
    def outcome(**settings):
        trial = new_trial(on_cpu(X, LABELS), method, **given, **settings)
        while not trial.finished:
            trial.advance()
        return trial.history, trial.assignments.tolist()

    assert outcome() == outcome(**idle)


def test_every_idle_setting_is_checked_above():
    declared = {(name, s) for name, kind in METHODS.items() for s in kind.Settings.applies_when}
    assert declared == {(method, setting) for method, _, idle in IDLE for setting in idle}


@pytest.mark.parametrize(
    ("entry", "twins"),
    [
        ({"settings": {"w_consensus": 0}}, {1: 0}),
        ({"settings": {"w_consensus": 0}, "search": {"w_cluster": {"log": [1, 2]}}}, {1: 0}),
        ({"search": {"w_consensus": {"choice": [0, 1]}}}, {}),
        ({}, {}),
    ],
)
def test_a_setting_is_idle_only_if_no_draw_can_use_it(entry, twins):
    sweep = tiny_sweep(methods={"concurl": entry}, grid={"num_transforms": [2, 3]})
    assert originals(load_sweep(sweep).conditions) == twins


def test_an_ablation_varies_several_settings_of_each_conditions_own_winner():
    search = {"learning_rate": {"log": [1e-3, 1e-1]}}
    sweep = tiny_sweep(search=search, grid={"imbalance_ratio": [1, 0.5]}, settings={"epochs": 2})
    given = {"data": X, "labels": LABELS, "address": "none", "progress": False}
    first = consweep.run(sweep, **given, trials=2, out="first")
    varied = {"w_consensus": [0], "num_transforms": [9]}
    result = consweep.ablate(first, varied, condition="all", seeds=2, out="new", **given)
    trials = result.trials
    assert (len(trials), trials["copy_of"].count()) == (16, 4)
    rates = trials["settings"].map(lambda text: json.loads(text)["learning_rate"])
    winners = first.trials.sort_values("objective").groupby("grid_imbalance_ratio").last()
    assert rates.tolist() == winners["param_learning_rate"][trials["grid_imbalance_ratio"]].tolist()
    found = result.differences.groupby("grid_imbalance_ratio")["setting"].nunique()
    assert found.to_dict() == {0.5: 3, 1: 3}


def test_values_that_print_alike_stay_apart_and_a_failed_cell_leaves_the_others():
    def seeds(mean):
        return {0: mean, 1: mean + 0.01}

    means = {(0.9, 0): 0.5, (0.9999, 0): 0.8, (1.0, 0): 0.5, (0.9, 1): 0.5, (1.0, 1): 0.5}
    scores = {cell: seeds(mean) for cell, mean in means.items()} | {(0.9999, 1): {}}
    part = Part(
        {}, ["momentum", "w"], {cell: [n] for n, cell in enumerate(scores)}, {"ACC": scores}
    )
    said = str(Findings(part, differences_in(part)))
    assert "against momentum=0.9, at 0.9999 (+0.300)" in said
    assert "w is a tie: it moves" in said


def test_an_ablation_over_data_sets_and_methods_takes_a_test_split():
    Path("in").mkdir()
    np.save("in/x.npy", X), np.save("in/y.npy", LABELS)
    data = [{"path": "x.npy", "imbalance_ratio": 0.5}, {"path": "x.npy", "sizes": "unequal"}]
    sweep = {
        "data": {"path": "x.npy", "labels": "y.npy", "clusters": 3},
        "methods": {"kmeans": {"trials": 2, "when": {"data": data[0]}}, "spectral": {"trials": 2}},
        "grid": {"data": data, "method": ["kmeans", "spectral"]},
        "objective": "validity",
    }
    Path("in/sweep.yaml").write_text(to_yaml(sweep))
    first = run_here("in/sweep.yaml", out="first")
    assert first.trials.groupby("condition")["method"].first().tolist() == [
        "kmeans",
        *["spectral"] * 2,
    ]
    assert set(first.differences["condition"]) == {0, 1}  # The other data has one method.
    options = ["--condition", "all", "--seeds", 2, "--test", "in/x.npy", "--address", "none"]
    outcome = command("ablate", "first", "smoothing=3", *options, "--out", "new")
    assert outcome.status == 0, outcome.err
    summary = consweep.Result("new").summary
    assert summary.query("split == 'test'")["condition"].nunique() == 6
