"""What a sweep's answer is: a representation or classes, if not clusters.

To add a task, subclass `Task` and list it in `training/registry.py`.
"""

import numpy as np

from training.answer.task import Task
from training.clustering.consensus import Consensus, average
from training.clustering.ensembles import Ensemble, TrialPool, averaged_classifiers
from training.clustering.metrics import Scores, label_scores
from training.core.dataset import Dataset
from training.selection.objectives import Objective


class Representation(Task):
    """The features matter more than the clusters, so labels rank the trials by a probe."""

    name = "represent"
    labelled_objective = "knn_acc"
    is_probed = True


class Classification(Task):
    """The method trains on labels, and its `embed` returns `probabilities`."""

    name = "classify"
    noun, plural, column = "class", "classes", "label"
    trains_on_labels = True
    labelled_objective = "balanced_acc"
    reruns_members = True
    collapse_advice = "gave all samples one class; try another learning_rate"

    def label_scores(self, assignments: np.ndarray, dataset: Dataset) -> Scores:
        return label_scores(assignments, dataset.labels, dataset.class_sizes, classes=True)

    def is_collapsed(self, shares: np.ndarray, objective: Objective) -> bool:
        return bool(shares.max() == 1)  # Real classes can be as unequal as any lesser share.

    def combine(self, pool: TrialPool, objective: Objective) -> Ensemble:
        return averaged_classifiers(pool)

    def apply(self, pool: TrialPool, ensemble: Ensemble, dataset: Dataset) -> Consensus:
        return average([pool.probabilities(row, dataset) for row in ensemble.members])

    def output_names(self, classes: tuple[str, ...]) -> tuple[str, ...]:
        return classes
