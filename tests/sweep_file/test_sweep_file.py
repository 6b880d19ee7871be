import re
from pathlib import Path
from typing import get_args

import optuna
import pytest

from search_spaces.documents import preset_names, to_yaml
from search_spaces.loading import load_sweep
from search_spaces.section import fields_of
from training.core.dataset import DataKind, Problem
from training.core.errors import InputError
from training.core.settings import MethodSettings
from training.registry import METHODS

from support import ROOT, tiny_sweep

SETTINGS, SEARCH = "methods.concurl.settings", "methods.concurl.search"


def draws(sweep, count=40):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    return [sweep.conditions[0].spaces["concurl"].draw(study.ask()) for _ in range(count)]


@pytest.mark.parametrize("name", ["digits", "concurl"])
def test_concurls_presets_draw_a_dimension_only_for_projections(name):
    sweep = load_sweep(name)
    for drawn in draws(sweep):
        assert sweep.spaces["concurl"].settings(drawn).num_transforms >= 10
        assert ("projection_dim" in drawn) == (drawn["transform"] == "projection")


@pytest.mark.parametrize("name", preset_names())
def test_presets_draw_only_valid_trials(name):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    # Which of these the data can take is known only once it is read. test_auto.py covers that.
    rescalings = get_args(MethodSettings.model_fields["preprocessing"].annotation)
    images = Problem(1438, (1, 8, 8), 10, kind=DataKind.SMALL_GREY_IMAGES, rescalings=rescalings)
    views = Problem(1438, (64,), 10, (32, 32), rescalings)
    for condition in load_sweep(name).conditions:
        for space in condition.spaces.values():
            for _ in range(40 if space.search else 1):
                settings = space.settings(space.draw(study.ask()))
                settings.check_suits(views if space.only_for == "views" else images)


def test_the_example_in_the_manual_is_valid():
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/sweep-file.md").read_text(), re.S)[1]
    Path("example.yaml").write_text(example)
    assert len(load_sweep("example.yaml").conditions) > 1


def test_the_manual_names_every_key_and_setting():
    sweep = load_sweep("digits")
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    parts = (sweep.file, sweep.file.data, sweep.file.budget, sweep.file.resources)
    keys = [
        key
        for part in (*map(type, parts), *(method.Settings for method in METHODS.values()))
        for key in fields_of(part)
    ]
    assert [key for key in keys if not re.search(rf"[`.]{key}[`.:]", manual)] == []


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("budget.trails", 5, r"budget.trails: unknown key.*Did you mean 'trials'.*minutes"),
        ("budget.trials", 0, r"budget.trials: 0 is not allowed.*greater than or equal to 1"),
        ("budget.trials", "many", r"budget.trials: 'many'.*whole number"),
        ("budget", 5, r"budget: 5.*mapping"),
        ("objective", "modularty", r"Did you mean 'modularity'.*agreement"),
        ("data.clusters", 1, r"data.clusters: 1"),
        ("methods.concrul", {}, r"unknown method 'concrul'. Did you mean 'concurl'"),
        ("epoch", 5, r"Did you mean 'epochs'"),
        ("trials", 5, r"Did you mean 'budget.trials'"),
        ("epochs", 2.5, r"settings.epochs: 2.5"),
        ("epochs", True, r"settings.epochs: True"),
        ("learning_rate", float("nan"), r"learning_rate: nan"),
        ("encoder", "resnet81", r"Did you mean 'resnet18'"),
        ("transform", "diagnal", r"Did you mean 'diagonal'. Allowed|Did you mean 'diagonal'\?"),
        (f"{SEARCH}.num_transform", {"int": [1, 5]}, r"Did you mean 'num_transforms'"),
        (f"{SEARCH}.num_transforms", {"int": [0, 5]}, r"num_transforms: 0 is not allowed"),
        (f"{SEARCH}.num_transforms", {"int": [9, 5]}, r"backwards"),
        (f"{SEARCH}.num_transforms", {"uniform": [1, 5]}, r"whole number"),
        (f"{SEARCH}.num_transforms", [1, 5], r"not a distribution"),
        (f"{SEARCH}.w_byol", {"log": [0, 5]}, r"must start above 0"),
        (f"{SEARCH}.w_byol", {"lgo": [1, 5]}, r"Did you mean 'log'"),
        (f"{SEARCH}.w_byol", {"log": [1, 5], "when": {"transfrom": "x"}}, r"mean 'transform'"),
        (f"{SEARCH}.w_byol", {"log": [1, 5], "when": {"w_byol": 1}}, r"circle"),
        ("grid.sead", [1, 2], r"Did you mean 'seed'"),
        ("grid.epochs", [1, 1], r"listed twice"),
        ("grid.epochs", [1, 0], r"grid.epochs: 0"),
        ("grid.seed", list(range(1001)), r"limit is 1,000"),
        (f"{SEARCH}.imbalance_ratio", {"log": [0.1, 1]}, r"just pick the easiest data.*grid"),
        (f"{SEARCH}.imbalance_shape", {"choice": ["step"]}, r"cannot be searched"),
        (f"{SETTINGS}.imbalance_ratio", 0.1, r"under `data` or `grid`"),
        ("grid.imbalance_ratio", [10], r"grid.imbalance_ratio: 10.*less than or equal to 1"),
        ("imbalance_shape", "longtail", r"Did you mean 'long_tail'"),
        ("data.splits", ["train", "tset"], r"Did you mean 'test'"),
        ("data.validation", 20, r"fraction between 0 and 1"),
        ("data.transfer", {"pth": "a"}, r"Did you mean 'path'"),
        ("methods.score", {}, r"cannot compete.*grid"),
        ("methods.kmeans.only_for", "view", r"only_for.*Did you mean 'views'"),
        ("data.clusters", "15-5", r"data.clusters: '15-5'.*range such as 5-15"),
        ("data.clusters", "2-500", r"499 numbers; a range may have 50"),
        ("data.clusters", 2.5, r"data.clusters: 2.5"),
        ("grid.clusters", ["2-5"], r"A range goes under data"),
        ("methods.act.settings.lamda", 1, r"Did you mean 'lambda'"),
        ("methods.act.search.lambda", {"uniform": [-1, 1]}, r"lambda: -1"),
        ("methods.act.settings", {"batch_size": 64}, r"more rows than embedding_dim"),
        ("methods.act.settings", {"batch_size": 256, "slice_size": 100}, r"must divide"),
        ("methods.mine.method", "nowhere:Method", r"no module 'nowhere'"),
        ("methods.mine.method", "json:JSONDecoder", r"must be a subclass of Method"),
        ("methods.mine.method", "consweep.plugin:Method", r"must define forward"),
        ("encoder", "torch.nn:Flaten", r"Did you mean 'Flatten'"),
        ("resources", {"workers": 2, "gpus": 0.5}, r"cannot share a card"),
    ],
)
def test_an_error_names_the_key_the_value_and_what_is_allowed(key, value, message):
    with pytest.raises(InputError, match=message):
        load_sweep(tiny_sweep(), {key: value})


def test_settings_that_clash_in_every_trial_are_refused():
    with pytest.raises(InputError, match="all 0"):
        load_sweep(tiny_sweep(), {"w_byol": 0, "w_cluster": 0, "w_consensus": 0})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not a sweep file"),
        ("data: [1,\nmethods: {", "line 2"),
        ("seed: 1\nseed: 2", "duplicate key"),
        ("data: !!python/object/apply:os.getcwd []", "not valid YAML"),
        pytest.param("#" * 300_000, "256 KB", id="large"),
        pytest.param("[" * 5000, "nested", id="deep"),
        pytest.param(
            "a0: &a0 [1]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)),
            "100,000 values",
            id="aliases",
        ),
    ],
)
def test_a_broken_file_is_refused(content, message):
    Path("sweep.yaml").write_text(content)
    with pytest.raises(InputError, match=message):
        load_sweep("sweep.yaml")


def test_a_file_from_windows_with_data_beside_it():
    Path("project").mkdir()
    Path("project/d.csv").touch()
    text = (
        "data: {path: d.csv, clusters: 3}\nmethods:\n  concurl: {settings: {learning_rate: 5e-5}}"
    )
    Path("project/s.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    sweep = load_sweep("project/s.yaml")
    assert sweep.file.data.path == ["project/d.csv"]
    assert sweep.spaces["concurl"].fixed == {"learning_rate": 5e-5}


def test_keys_whose_lines_are_commented_out_keep_their_defaults():
    bare = {
        "methods": {"concurl": {"settings": None, "search": None}},
        "grid": None,
        "budget": None,
    }
    assert load_sweep({**tiny_sweep(), **bare}).file.budget.trials == 20


def test_a_bare_setting_is_fixed_in_place_of_its_search():
    sweep = load_sweep("digits", {"transform": "diagonal", "budget.minutes": 5})
    assert all(not {"transform", "projection_dim"} & set(drawn) for drawn in draws(sweep))
    assert (sweep.file.budget.trials, sweep.file.budget.minutes) == (32, 5)


def test_when_takes_not():
    search = {
        "num_transforms": {"log": [2, 64], "when": {"w_consensus": {"not": 0}}},
        "w_consensus": {"choice": [0, 1]},
    }
    for drawn in draws(load_sweep(tiny_sweep(search=search))):
        assert isinstance(drawn.get("num_transforms"), int) == (drawn["w_consensus"] == 1)


def test_a_grid_is_laid_out_as_conditions_and_not_searched():
    sweep = load_sweep(tiny_sweep(grid={"w_consensus": [0, 1], "clusters": [3, 4]}))
    cells = [(c.spaces["concurl"].fixed["w_consensus"], c.data.clusters) for c in sweep.conditions]
    assert cells == [(0, 3), (0, 4), (1, 3), (1, 4)]
    assert sweep.parameter_types == {}


def test_a_presets_number_of_clusters_is_not_applied_to_other_data():
    with pytest.raises(InputError, match="--clusters K"):
        load_sweep("concurl", {"data.path": ["mine.csv"]})


def test_a_classifier_cannot_be_ranked_without_labels():
    with pytest.raises(InputError, match="Use balanced_acc"):
        load_sweep("score", {"objective": "modularity"})


def test_an_override_of_the_imbalance_replaces_its_grid():
    sweep = load_sweep("paper/protocol", {"imbalance_ratio": 0.2})
    assert [condition.data.imbalance_ratio for condition in sweep.conditions] == [0.2]


@pytest.mark.parametrize("name", ["digits", "act", "paper/score", "paper/act-transfer"])
def test_the_resolved_file_can_be_run_as_it_is(name):
    sweep = load_sweep(name, {"pruning": False, "grid.batch_size": [256, 512]})
    Path("resolved.yaml").write_text(to_yaml(sweep.resolved_document()))
    again = load_sweep("resolved.yaml")
    assert again.resolved_document() == sweep.resolved_document()
    assert name != "digits" or draws(again) == draws(sweep)


@pytest.mark.parametrize("file", sorted(ROOT.glob("benchmarks/*.yaml")), ids=lambda file: file.stem)
def test_the_benchmarks_are_valid(file):
    assert len(load_sweep(file).conditions) > 1


@pytest.mark.parametrize(
    "name", ["sweeps/trivial", *(f"spaces/{m}" for m in ("act", "concurl", "protocol", "score"))]
)
def test_the_sweeps_that_the_benchmarks_time_are_valid(name):
    (space,) = load_sweep(ROOT / f"benchmarks/{name}.yaml").spaces.values()
    assert "learning_rate" in space.search
