"""What every objective, task, kind of data and method that only fits must do.

Each test runs over a registry, so a new entry is tested without a line being added here.
The structured task, detection, has its own tests.
"""

import math
from pathlib import Path

import numpy as np
import pytest

import consweep
from search_spaces.loading import load_sweep
from training.answer.task import Task
from training.core.dataset import DataKind
from training.core.settings import TrainingSettings
from training.learning.methods.classical import FitMethod
from training.registry import METHODS, TASKS, task_of
from training.selection.objectives import OBJECTIVES, Objective, Outcome

from support import blobs, command, run_here, tiny_sweep
from trials import loaded, new_trial, noise_images, on_cpu, tiny_settings

X, LABELS = blobs(150)
CLUSTER = TASKS["cluster"]
every_objective = pytest.mark.parametrize("name", [n for n, o in OBJECTIVES.items() if not o.task])
FITTED = [name for name, kind in METHODS.items() if issubclass(kind, FitMethod)]


def score(name, assignments, second_view=None):
    objective = OBJECTIVES[name]
    views = (assignments, assignments if second_view is None else second_view)
    probed = dict.fromkeys(("knn_acc", "linear_acc"), (assignments == LABELS).mean())
    dataset = on_cpu(X, LABELS).dataset
    outcome = Outcome(assignments, dataset, 3, probed, views if objective.needs_views else None)
    return CLUSTER.scores(outcome, objective)["objective"]


@every_objective
def test_an_objective_prefers_the_true_clusters_to_chance_and_to_collapse(name):
    shuffled, again = (np.random.default_rng(seed).permutation(LABELS) for seed in (0, 1))
    others = [score(name, shuffled, again), score(name, np.zeros_like(LABELS))]
    assert all(map(math.isfinite, others))
    assert score(name, LABELS) > max(others)


@pytest.mark.parametrize("name", [n for n, each in OBJECTIVES.items() if not each.needs_labels])
def test_a_label_free_objective_ignores_the_numbering_and_is_shown_no_label(name, monkeypatch):
    assert score(name, (LABELS + 1) % 3) == pytest.approx(score(name, LABELS))
    monkeypatch.setattr(OBJECTIVES[name], "score", lambda seen: (seen.dataset.labels, seen.scores))
    assert score(name, LABELS) == (None, {})


@every_objective
def test_an_objective_ranks_a_sweep_and_combines_its_trials(name):
    sweep = tiny_sweep(methods={"kmeans": {"settings": {"probe_epochs": 20}}}, objective=name)
    result = run_here(sweep, data=X, labels=LABELS, trials=2, out="out")
    assert result.trials["objective"].notna().all()
    assert result.ensemble["weight"].sum() == pytest.approx(1)
    assert result.summary.query("answer == 'consensus' and split == 'train'")["acc"].item() > 0.95
    shown = command("show", "out").out
    assert ("labels chose the winner" in shown) == OBJECTIVES[name].needs_labels


@pytest.mark.parametrize("name", [name for name, task in TASKS.items() if task.has_assignments])
def test_a_task_ends_in_its_own_column_and_a_model(name):
    task = TASKS[name]
    method = next(key for key, kind in METHODS.items() if task_of(kind) is task)
    sweep = tiny_sweep(methods={method: {"settings": tiny_settings(method)}})
    result = run_here(sweep, data=X, labels=np.array(list("abc"))[LABELS], trials=1, out="out")
    assert set(consweep.load(result).predict(X)) <= set(result.predictions[task.column])
    assert ("validation" in set(result.summary["split"])) == bool(task.labelled_objective)
    assert task.size_scores(np.zeros(9, int), 3, OBJECTIVES["modularity"])["collapsed"]
    assert not task.size_scores(LABELS, 3, OBJECTIVES["modularity"])["collapsed"]


def test_a_new_objective_and_a_new_task_each_take_one_class_and_one_entry(monkeypatch):
    class SmallestShare(Objective):
        name = "smallest_share"

        def score(self, outcome):
            return np.bincount(outcome.assignments, minlength=outcome.clusters).min() / len(X)

    class Segmentation(Task):
        name, noun, plural = "segment", "segment", "segments"

    monkeypatch.setitem(OBJECTIVES, "smallest_share", SmallestShare())
    monkeypatch.setitem(TASKS, "segment", Segmentation())
    monkeypatch.setattr(METHODS["kmeans"], "task_name", "segment")
    sweep = tiny_sweep(methods={"kmeans": {}}, objective="smallest_share")
    result = run_here(sweep, data=X, trials=1, out="out")
    assert result.trials["objective"].item() == pytest.approx(1 / 3, abs=0.02)
    assert "smallest_share without labels" in command("show", "out").out
    assert ">Segments<" in Path("out/report.html").read_text()


@pytest.mark.parametrize("name", FITTED)
def test_a_method_that_only_fits_has_no_loop_and_assigns_new_rows(name):
    method = new_trial(on_cpu(X), name).method
    assert not isinstance(method.settings, TrainingSettings)
    assert not method.settings.needs_gpu
    assign, (new_x, new_labels) = method.fit(X, seed=0), blobs(60, seed=1)
    assert len({*zip(assign(new_x), new_labels, strict=True)}) == 3
    np.testing.assert_array_equal(method.fit(X, seed=0)(new_x), assign(new_x))


SAMPLES = {
    DataKind.VECTORS: X[:24],
    DataKind.SMALL_GREY_IMAGES: noise_images(24, 8, 8),
    DataKind.PHOTOS: noise_images(24, 8, 8, 2),
}


@pytest.mark.parametrize("kind", DataKind)
def test_a_kind_of_data_is_decided_by_the_reader_and_its_defaults_train(kind):
    (item,) = loaded(load_sweep(tiny_sweep(objective="auto")), SAMPLES[kind])
    problem = item.train.dataset.problem(3)
    assert (item.train.dataset.kind, problem.kind) == (kind, kind)
    assert item.objective is OBJECTIVES[kind.traits.objective]
    trial = new_trial(on_cpu(item.train.dataset.x), objective=item.objective.name, epochs=1)
    trial.advance()
    assert trial.method.encoder.architecture.name == kind.traits.encoder
    assert math.isfinite(trial.history[-1]["objective"])
