"""Reads a method's assignments and scores them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import nn

from training.device_data import DeviceData
from training.distributed import Team
from training.methods.base import Method, Reader
from training.metrics import LABEL_METRICS, ClusterSizes, Scores, label_scores
from training.objectives import ON_THE_GRAPH, Objective, agreement, uses_labels
from training.observation import Observation, Observer
from training.partitions import Graph
from training.precision import Precision
from training.probes import LabelledFeatures, fit_linear_probe, knn_scores, linear_scores

_READOUT_METRICS = ("objective", *LABEL_METRICS)
_PROBE_OBJECTIVES = ("knn_acc", "linear_acc")


@dataclass(frozen=True)
class Evaluation:
    metrics: Scores
    assignments: np.ndarray
    """Of the training rows."""


def readout_columns(method: type[Method]) -> list[str]:
    """The columns in which a final evaluation scores each read-out, if there are several."""
    readouts = method.all_readouts if len(method.all_readouts) > 1 else ()
    return [f"{metric}_{readout}" for readout in readouts for metric in _READOUT_METRICS]


class Judge:
    """Scores any split with read-outs and probes that are fitted to the training rows."""

    def __init__(
        self,
        method: Method,
        data: DeviceData,
        team: Team,
        objective: Objective,
        seed: int,
    ) -> None:
        self._method = method
        self._objective = objective
        self._seed = seed
        self._device = team.device
        is_probed = method.learns_features or objective in _PROBE_OBJECTIVES
        self._probes = is_probed and len(data.dataset.labelled_rows) > 0
        precision = Precision(method.settings.precision, team.device)
        observer = Observer(method, precision, team, objective == "agreement", self._probes)
        self.observe = observer.observe
        self.training = self.observe(data)
        self._readers: dict[str, Reader] = {}

    def assignments(self, seen: Observation, readout: str | None = None) -> np.ndarray:
        assignments = self._reader(readout)(seen.plain)
        if (rounds := self._method.settings.smoothing) and seen is self.training:
            graph = Graph.of(seen.dataset, self._method.problem.final_clusters)
            assignments = graph.smoothed(assignments, rounds)
        return assignments.astype(np.int32)

    def sizes(self, assignments: np.ndarray) -> Scores:
        clusters, classes = self._method.problem.final_clusters, self._method.classifies
        sizes = ClusterSizes(assignments, clusters, classes=classes, objective=self._objective)
        return sizes.columns()

    def scores(self, seen: Observation, *, thorough: bool = True) -> Scores:
        """The linear probe is slow, so it is left out unless `thorough` or the objective."""
        probed = self.probe(seen, linear=thorough or self._objective == "linear_acc")
        return self._readout_scores(seen, None, probed)

    def readout_scores(self, seen: Observation, known: Scores) -> Scores:
        """The columns of `readout_columns`. `known` are the scores, which hold the probes'."""
        return {
            f"{metric}_{readout}": value
            for readout in (self._method.readouts() if readout_columns(type(self._method)) else ())
            for metric, value in self._readout_scores(seen, readout, known).items()
            if metric in _READOUT_METRICS
        }

    def probe(self, seen: Observation, *, linear: bool = True) -> Scores:
        if not self._probes or seen is self.training or not len(seen.dataset.labelled_rows):
            return {}
        held_out = _labelled_features(seen)
        scores = knn_scores(_labelled_features(self.training), held_out)
        return scores | linear_scores(self._linear_probe, held_out) if linear else scores

    def _readout_scores(self, seen: Observation, readout: str | None, probed: Scores) -> Scores:
        dataset, clusters = seen.dataset, self._method.problem.final_clusters
        assignments, classes = self.assignments(seen, readout), self._method.classifies
        scores = {
            **probed,
            **label_scores(assignments, dataset.labels, dataset.class_sizes, classes=classes),
            **self.sizes(assignments),
        }
        if uses_labels(self._objective):
            objective = scores.get(self._objective)
        elif seen.paired is not None:
            first, second = np.split(self._reader(readout)(seen.paired), 2)
            objective = agreement(first, second, clusters)
        else:
            objective = ON_THE_GRAPH[self._objective](assignments, dataset, clusters)
        return {**scores, "objective": objective}

    def _reader(self, readout: str | None) -> Reader:
        name = readout or self._method.readouts()[0]
        if name not in self._readers:
            self._readers[name] = self._merging(
                self._method.reader(name, self.training.plain, self._seed)
            )
        return self._readers[name]

    def _merging(self, read: Reader) -> Reader:
        problem, smoothing = self._method.problem, self._method.settings.smoothing
        if problem.merged_to is None:
            return read
        graph, parts = Graph.of(self.training.dataset, problem.merged_to), read(self.training.plain)
        joins = graph.merging(parts, problem.clusters, problem.merged_to, smoothing)
        return lambda outputs: joins[read(outputs)]

    @cached_property
    def _linear_probe(self) -> nn.Linear:
        training, epochs = _labelled_features(self.training), self._method.settings.probe_epochs
        with torch.enable_grad():
            return fit_linear_probe(training, epochs, self._seed, self._device)


def evaluate(
    method: Method, data: DeviceData, team: Team, objective: Objective, seed: int, *, is_final: bool
) -> Evaluation | None:
    """Score a trial as it stands. All workers run the networks; only the leader gets a result."""
    team.copy_leader_buffers(method)
    judge = Judge(method, data, team, objective, seed)
    scored = judge.training if data.validation is None else judge.observe(data.validation)
    if not team.leads:
        return None
    assignments = judge.assignments(judge.training)
    metrics = judge.scores(scored, thorough=is_final)
    if is_final:
        metrics |= judge.readout_scores(scored, metrics)
    # A small validation split can miss clusters that are not empty.
    metrics |= judge.sizes(assignments) | method.diagnose(judge.training.plain, seed)
    # Checkpoints hold these, and load only plain Python numbers.
    return Evaluation({k: np.asarray(v).tolist() for k, v in metrics.items()}, assignments)


def _labelled_features(seen: Observation) -> LabelledFeatures:
    assert seen.dataset.labels is not None
    features = seen.plain.get("features", seen.plain["embedding"])
    return LabelledFeatures.of(features, seen.dataset.labels)
