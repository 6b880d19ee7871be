"""Reads a method's assignments and scores them."""

from collections.abc import Callable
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
from training.probes import fit_linear_probe, knn_scores, linear_scores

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
        *,
        all_readouts: bool = False,
    ) -> None:
        self._method = method
        self._objective = objective
        self._seed = seed
        self._team = team
        self._readouts = method.readouts() if all_readouts else method.readouts()[:1]
        is_probed = method.learns_features or objective in _PROBE_OBJECTIVES
        probes = is_probed and len(data.dataset.labelled_rows) > 0
        precision = Precision(method.settings.precision, team.device, data.dataset.kind)
        self._observer = Observer(method, precision, team, objective == "agreement", probes)
        self._readers: dict[str, Reader] = {}
        self._joins: dict[str, np.ndarray] = {}
        self._parts: dict[tuple[Observation, str], np.ndarray] = {}
        self._assignments: dict[tuple[Observation, str], np.ndarray] = {}
        self.training = self._observer.observe(data)
        self._read_in_blocks(self.training, data)

    def observe(self, data: DeviceData) -> Observation:
        seen = self._observer.observe(data)
        self._read_in_blocks(seen, data)
        return seen

    def assignments(self, seen: Observation, readout: str | None = None) -> np.ndarray:
        name = readout or self._readouts[0]
        if (seen, name) not in self._assignments:
            assignments = self._merged(name, self._parts_of(seen, name))
            if (rounds := self._method.settings.smoothing) and seen is self.training:
                graph = Graph.of(seen.dataset, self._method.problem.final_clusters)
                assignments = graph.smoothed(assignments, rounds)
            self._assignments[seen, name] = assignments.astype(np.int32)
        return self._assignments[seen, name]

    def sizes(self, assignments: np.ndarray) -> Scores:
        clusters, classes = self._method.problem.final_clusters, self._method.classifies
        sizes = ClusterSizes(assignments, clusters, classes=classes, objective=self._objective)
        return sizes.columns()

    def scores(self, seen: Observation, *, thorough: bool = True) -> Scores:
        """The linear probe is slow, so it is left out unless `thorough` or the objective."""
        probed = self.probe(seen, linear=thorough or self._objective == "linear_acc")
        return self._readout_scores(seen, self._readouts[0], probed)

    def readout_scores(self, seen: Observation, known: Scores) -> Scores:
        """The columns of `readout_columns`. `known` are the scores, which hold the probes'."""
        return {
            f"{metric}_{readout}": value
            for readout in (self._readouts if readout_columns(type(self._method)) else ())
            for metric, value in self._readout_scores(seen, readout, known).items()
            if metric in _READOUT_METRICS
        }

    def probe(self, seen: Observation, *, linear: bool = True) -> Scores:
        training, held_out = self.training.labelled, seen.labelled
        if training is None or held_out is None or seen is self.training:
            return {}
        scores = knn_scores(training, held_out)
        return scores | linear_scores(self._linear_probe, held_out) if linear else scores

    def _readout_scores(self, seen: Observation, readout: str, probed: Scores) -> Scores:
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
            first, second = np.split(self._merged(readout, self._reader(readout)(seen.paired)), 2)
            objective = agreement(first, second, clusters)
        else:
            objective = ON_THE_GRAPH[self._objective](assignments, dataset, clusters)
        return {**scores, "objective": objective}

    def _reader(self, name: str) -> Reader:
        if name not in self._readers:
            self._readers[name] = self._method.reader(name, self.training.plain, self._seed)
        return self._readers[name]

    def _read_in_blocks(self, seen: Observation, data: DeviceData) -> None:
        """The outputs for all of large data are never held at once. All workers must call this."""
        if seen.is_whole:
            return
        names = self._readouts if self._team.leads else []
        self._parts |= {(seen, name): np.empty(len(data), np.int32) for name in names}
        for rows, outputs in self._observer.blocks(data):
            for name in names:
                self._parts[seen, name][rows] = self._reader(name)(outputs)

    def _parts_of(self, seen: Observation, name: str) -> np.ndarray:
        """What the read-out gives, before any merging and smoothing."""
        if (seen, name) not in self._parts:
            self._parts[seen, name] = self._reader(name)(seen.plain)
        return self._parts[seen, name]

    def _merged(self, name: str, parts: np.ndarray) -> np.ndarray:
        problem, smoothing = self._method.problem, self._method.settings.smoothing
        if problem.merged_to is None:
            return parts
        if name not in self._joins:
            graph = Graph.of(self.training.dataset, problem.merged_to)
            trained = self._parts_of(self.training, name)
            self._joins[name] = graph.merging(
                trained, problem.clusters, problem.merged_to, smoothing
            )
        return self._joins[name][parts]

    @cached_property
    def _linear_probe(self) -> nn.Linear:
        training, epochs = self.training.labelled, self._method.settings.probe_epochs
        assert training is not None
        with torch.enable_grad():
            return fit_linear_probe(training, epochs, self._seed, self._team.device)


def begin_evaluation(
    method: Method, data: DeviceData, team: Team, objective: Objective, seed: int, *, is_final: bool
) -> Callable[[], Evaluation | None]:
    """Run the networks, on all workers. Return the rest of the work.

    That needs only their outputs, and only the leader's gives a result.
    """
    team.copy_leader_buffers(method)
    judge = Judge(method, data, team, objective, seed, all_readouts=is_final)
    scored = judge.training if data.validation is None else judge.observe(data.validation)
    if not team.leads:
        return lambda: None
    diagnosis = method.diagnose(judge.training.plain, seed)

    def score() -> Evaluation:
        assignments = judge.assignments(judge.training)
        metrics = judge.scores(scored, thorough=is_final)
        if is_final:
            metrics |= judge.readout_scores(scored, metrics)
        # A small validation split can miss clusters that are not empty.
        metrics |= judge.sizes(assignments) | diagnosis
        # Checkpoints hold these, and load only plain Python numbers.
        return Evaluation({k: np.asarray(v).tolist() for k, v in metrics.items()}, assignments)

    return score
