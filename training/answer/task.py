"""The interface of a task. `tasks.py` has two more."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from training.answer.parts import Parts
from training.answer.predictor import Model
from training.answer.structure import Structure
from training.clustering.consensus import Consensus
from training.clustering.ensembles import Ensemble, TrialPool
from training.clustering.metrics import Scores, label_scores, size_scores
from training.core.dataset import Dataset
from training.selection.objectives import Objective, Outcome


class Task:
    """Clustering. The other tasks override what differs."""

    name = "cluster"
    noun, plural, column = "cluster", "clusters", "cluster"
    """What the output calls one group and several, and the column of `predictions` for it."""

    product = "classifier"
    """What the output calls the model, if it trains on labels."""

    has_assignments = True
    """Whether a trial puts each sample in one group."""

    structure: Structure | None = None
    """If not, this reads and scores what it gives. Its answer is then its best trial."""

    own_scores: tuple[str, ...] = ()
    """Columns of `trials`, `epochs`, `summary` and `classes` that other tasks lack."""

    own_columns: Mapping[str, tuple[str, ...]] = {}
    """Further columns of numbers, by table."""

    class_score = "recall"
    """The column of `classes` that is shown."""

    trains_on_labels = False
    labelled_objective: str | None = None
    """What `objective: auto` picks if there are labels. With None, they only add scores."""

    is_probed = False
    """Whether kNN and linear probes are fitted to the features, if there are labels."""

    reruns_members = False
    """Whether `combine` runs the members' networks, so that all their weights must be kept."""

    collapse_advice = (
        "collapsed into too few clusters; try a lower learning_rate, a lower epsilon or fewer "
        "clusters"
    )

    def scores(self, outcome: Outcome, objective: Objective) -> Scores:
        """Add to `outcome.scores` those against the labels, those of sizes, and the objective."""
        scores = outcome.scores | self.label_scores(outcome.assignments, outcome.dataset)
        shown = replace(outcome, scores=scores)
        if not objective.needs_labels:
            shown = replace(outcome, scores={}, dataset=outcome.dataset.without_labels)
        sizes = self.size_scores(outcome.assignments, outcome.clusters, objective)
        return {**scores, **sizes, "objective": objective.score(shown)}

    def label_scores(self, assignments: np.ndarray, dataset: Dataset) -> Scores:
        return label_scores(assignments, dataset.labels, dataset.class_sizes)

    def size_scores(self, assignments: np.ndarray, clusters: int, objective: Objective) -> Scores:
        shares = np.bincount(assignments, minlength=clusters) / len(assignments)
        collapsed = self.is_collapsed(shares, objective)
        return size_scores(assignments, clusters) | {"collapsed": collapsed}

    def is_collapsed(self, shares: np.ndarray, objective: Objective) -> bool:
        is_mostly_empty = (shares == 0).sum() > len(shares) / 2
        return bool(is_mostly_empty or shares.max() >= objective.max_cluster_share)

    def combine(self, pool: TrialPool, objective: Objective) -> Ensemble:
        return objective.combine(pool)

    def apply(self, pool: TrialPool, ensemble: Ensemble, dataset: Dataset) -> Consensus | None:
        """The ensemble's answer for new data. A vote of clusterings has none."""
        return None

    def load_model(self, content: bytes, name: str) -> Model:
        return Model(Parts.from_bytes(content, name))

    def output_names(self, classes: tuple[str, ...]) -> tuple[str, ...] | None:
        """What each output of the model's head stands for. None if they are only numbered."""
        return None
