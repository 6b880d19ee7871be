import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import consweep
from results.tables.schemas import KEYS

from support import TIMINGS, blobs, command, run_here, tiny_sweep

X, LABELS = blobs()
SEARCH = {
    "transform": {"choice": ["projection", "diagonal"]},
    "projection_dim": {"choice": [2, 4], "when": {"transform": "projection"}},
    "learning_rate": {"log": [1e-4, 1e-1]},
}
SWEEP = tiny_sweep(search=SEARCH, budget={"trials": 12}, ensemble={"members": 4})
LABEL_SCORES = r"(\w+_)?(acc|recall)(_\w+)?$|(nmi|ari|purity)(_\w+)?$"


def run(out, sweep=SWEEP, **options):
    return run_here(sweep, **{"data": X, "labels": LABELS, **options}, out=out)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return run(tmp_path_factory.mktemp("search") / "out")


@pytest.fixture
def copied(result):
    return shutil.copytree(result, "copy")


def test_the_tables_hold_the_search_and_its_answer(result):
    trials, predictions = result.trials, result.predictions
    assert trials["trial"].tolist() == list(range(12))
    assert set(trials["state"]) == {"complete", "pruned"}
    assert (
        trials["param_projection_dim"].isna() == (trials["param_transform"] == "diagonal")
    ).all()
    assert result.epochs.groupby("trial").size().tolist() == trials["epochs"].tolist()
    assert (trials.query("state == 'pruned'")["epochs"] < 8).all()
    assert result.assignments.groupby("trial").size().tolist() == [len(X)] * 12
    assert predictions["row"].tolist() == list(range(len(X)))
    assert predictions["truth"].tolist() == list(map(str, LABELS))
    assert predictions["confidence"].between(0.25, 1).all()
    assert result.ensemble["weight"].sum() == pytest.approx(1)
    summary = result.summary.set_index("answer")
    assert set(summary.index) == {"winner", "consensus", "model", "kmeans"}
    assert summary.loc["consensus", "acc"] > 0.95
    best = trials.query("state == 'complete'")["objective"].idxmax()
    assert summary.loc["winner", "trial"] == best


def test_plain_pandas_reads_every_table(result):
    for table in KEYS:
        assert_frame_equal(pd.read_parquet(Path(result, table)), getattr(result, table))


def test_only_the_best_trials_keep_their_weights(result):
    complete = result.trials.query("state == 'complete'")
    best = complete.sort_values("objective", ascending=False, kind="stable")["trial"][:3]
    kept = {file.name for file in Path(result).rglob("trial-*") if file.suffix != ".parquet"}
    assert kept == {f"trial-{trial}.safetensors" for trial in best}


def test_the_same_seed_gives_the_same_tables_in_two_goes_and_with_shuffled_labels(result):
    shuffled = np.random.default_rng(0).permutation(LABELS)
    first_five = run("again", labels=shuffled, trials=5).trials
    again = run("again", labels=shuffled)

    assert_frame_equal(again.trials[:5], first_five)
    assert len(again.trials.drop_duplicates("settings")) == 12
    assert again.summary["acc"].max() < 0.6
    for table in KEYS:
        tables = [getattr(sweep, table) for sweep in (result, again)]
        differing = tables[0].columns.str.match(LABEL_SCORES) | tables[0].columns.isin(
            [*TIMINGS, "truth"]
        )
        assert_frame_equal(*(rows.loc[:, ~differing] for rows in tables), check_exact=True)


def test_the_ensembles_size_and_the_datas_location_may_change(result, copied):
    np.savez("moved.npz", x=X, y=LABELS)
    again = run(copied, data="moved.npz", labels=None, overrides={"ensemble.members": 1})
    assert_frame_equal(again.trials, result.trials)
    assert len(again.ensemble) == 1
    assert "Only one trial voted" in command("show", copied).out


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"overrides": {"epochs": 9}}, "methods.concurl.settings.epochs was 8 and is now 9"),
        ({"clusters": 4}, "data.clusters was 3 and is now 4"),
        ({"seed": 5}, "seed was not set and is now 5"),
        ({"data": X[::-1]}, "the data was changed"),
        ({"labels": None}, "the labels were taken away"),
    ],
)
def test_any_other_change_is_refused_by_name_and_nothing_is_touched(copied, change, message):
    def contents():
        return {file: file.read_bytes() for file in Path(copied).rglob("[!.]*") if file.is_file()}

    before = contents()
    with pytest.raises(consweep.InputError, match=message):
        run(copied, **change)
    assert contents() == before


def test_a_folder_with_other_files_is_not_written_to():
    Path("mine").mkdir()
    Path("mine/thesis.tex").touch()
    for out in ("mine", "mine/thesis.tex"):
        with pytest.raises(consweep.InputError, match="holds no sweep"):
            run(out)
    with pytest.raises(consweep.InputError, match="Cannot write"):
        run("mine/thesis.tex/below")
    assert [file.name for file in Path("mine").iterdir()] == ["thesis.tex"]


def test_a_sweep_from_a_later_release_is_refused(copied):
    manifest = Path(copied, "manifest.json")
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "format_version": 99}))
    with pytest.raises(consweep.InputError, match="Upgrade consweep"):
        consweep.Result(copied)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clusters": 121}, "121 clusters cannot be found.*only 120 sample"),
        ({"data": np.tile(X[:2], (60, 1))}, "only 2 different sample"),
        ({"overrides": {"encoder": "resnet18"}}, "'resnet18' needs images"),
        ({"overrides": {"augmentation": "photo"}}, "'photo' needs images"),
        ({"overrides": {"encoder": "pretrained"}}, "needs images"),
        ({"test": X[:, :4]}, "has 4 features, but the model needs 6"),
    ],
)
def test_what_cannot_be_trained_is_refused_before_anything_is_written(options, message):
    with pytest.raises(consweep.InputError, match=message):
        run("out", **options)
    assert not Path("out").exists()


def test_a_grid_has_a_study_a_winner_repeats_and_a_model_for_each_cell():
    held_out, held_out_labels = blobs(30, seed=1)
    sweep = tiny_sweep(grid={"clusters": [2, 3]}, repeats=2, budget={"trials": 2}, resources={})
    out = Path("grid").absolute().as_uri()
    result = run(out, sweep, test=held_out, test_labels=held_out_labels)

    trials = result.trials
    assert trials.groupby(["grid_clusters", "role"]).size().tolist() == [2, 2, 2, 2]
    assert trials["trial"].is_unique
    summary = result.summary.set_index(["grid_clusters", "split", "answer"]).sort_index()
    for clusters, cell in trials.groupby("grid_clusters"):
        winner = cell.set_index("trial").loc[summary.loc[clusters, "train", "winner"]["trial"]]
        repeats = cell.query("role == 'repeat'")
        assert set(repeats["settings"]) == {winner["settings"]}
        assert len({winner["seed"], *repeats["seed"]}) == 3
        assert summary.loc[clusters, "train", "repeats"]["acc"] == pytest.approx(
            repeats["acc"].mean()
        )
    assert set(summary.loc[3, "test"].index) == {"winner", "model", "repeats", "kmeans"}
    assert summary.loc[3, "test", "model"]["acc"] > 0.9
    assert result.predictions.groupby("grid_clusters")["cluster"].nunique().tolist() == [2, 3]
    assert consweep.load(out, "clusters=2").predict_proba(held_out).shape == (30, 2)
    assert consweep.load(out, 1).predict_proba(held_out).shape == (30, 3)
    with pytest.raises(consweep.InputError, match="0 clusters=2; 1 clusters=3"):
        consweep.load(out)
    assert "Condition 1 (clusters=3)" in command("show", out).out


def test_a_spent_time_budget_still_ends_with_an_answer():
    sweep = tiny_sweep(settings={"epochs": 100_000}, budget={"trials": 50, "minutes": 0.01})
    sweep["repeats"] = 2
    result = run("out", sweep)
    assert "Only 0 of the winner's 2 repeats" in command("show", "out").out
    assert result.trials[["state", "out_of_time"]].to_numpy().tolist() == [["pruned", True]]
    assert len(result.predictions) == len(X)
    assert_frame_equal(result.trials, run("out", sweep).trials)


def test_a_collapsed_trial_neither_wins_nor_votes():
    # So much weight decay leaves a network that gives every sample the same embedding.
    search = {"weight_decay": {"choice": [0, 1e6]}}
    sweep = tiny_sweep(search=search, settings={"epochs": 60}, budget={"trials": 2})
    result = run("out", sweep)
    trials = result.trials.set_index("param_weight_decay")
    assert trials["collapsed"].to_dict() == {0: False, 1e6: True}
    assert trials.loc[1e6, "empty_clusters"] == 2
    assert result.ensemble["trial"].tolist() == [trials.loc[0, "trial"]]
    assert "1 of the trials collapsed" in command("show", result.out).out
