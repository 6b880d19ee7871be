"""Reads a method's assignments and scores them."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from training.answer.structure import Structure
from training.clustering.metrics import LABEL_METRICS, Scores
from training.clustering.partitions import Graph
from training.clustering.quick_cuts import fit_best_cut
from training.clustering.sample_links import links_to_sample
from training.learning.device_data import DeviceData
from training.learning.distributed import WorkerGroup
from training.learning.methods.base import BaseMethod, Reader
from training.networks.precision import Precision
from training.registry import task_of
from training.selection.best_readout import fit_best_readout
from training.selection.named_objectives import objective_named
from training.selection.objectives import Outcome
from training.selection.observation import Observation, Observer
from training.selection.probes import fit_linear_probe, knn_scores, linear_scores

_BEST = "the best of several"
_READOUT_METRICS = ("objective", *LABEL_METRICS)


class Evaluation(NamedTuple):
    metrics: Scores
    assignments: np.ndarray | None
    """Of the training rows. A structured task has none."""


def readout_columns(method: type[BaseMethod]) -> list[str]:
    """The columns in which a final evaluation scores each read-out, if there are several."""
    readouts = method.all_readouts if len(method.all_readouts) > 1 else ()
    return [f"{metric}_{readout}" for readout in readouts for metric in _READOUT_METRICS]


class Evaluator:
    """Scores any split with read-outs and probes that are fitted to the training rows."""

    def __init__(
        self,
        method: BaseMethod,
        data: DeviceData,
        group: WorkerGroup,
        objective: str,
        seed: int,
        *,
        all_readouts: bool = False,
        is_final: bool = True,
    ) -> None:
        self._method = method
        self._objective = objective_named(objective)
        self._seed = seed
        self._group = group
        self._is_final = is_final
        self._answer = _BEST if method.settings.picks_readout else method.readouts()[0]
        self._readouts = method.readouts() if all_readouts and readout_columns(type(method)) else []
        is_probed = task_of(method).is_probed or self._objective.probe is not None
        probes = is_probed and len(data.dataset.labelled_rows) > 0
        precision = Precision(method.settings.precision, group.device, data.dataset.kind)
        self._observer = Observer(method, precision, group, self._objective.needs_views, probes)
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
        name = readout or self._answer
        if (seen, name) not in self._assignments:
            assignments = self._merged(name, self._parts_of(seen, name))
            if (rounds := self._method.settings.smoothing) and seen is self.training:
                graph = Graph.of(seen.dataset, self._method.problem.final_clusters)
                assignments = graph.smoothed(assignments, rounds)
            self._assignments[seen, name] = assignments.astype(np.int32)
        return self._assignments[seen, name]

    def scores(self, seen: Observation, *, thorough: bool = True) -> Scores:
        """The linear probe is slow, so it is left out unless `thorough` or the objective."""
        probed = self.probe(seen, linear=thorough or self._objective.probe == "linear")
        return self._readout_scores(seen, self._answer, probed)

    def readout_scores(self, seen: Observation, known: Scores) -> Scores:
        """The columns of `readout_columns`. `known` are the scores, which hold the probes'."""
        return {
            f"{metric}_{readout}": value
            for readout in self._readouts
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
        views = None
        if seen.paired is not None:
            # `best` gives a view the cluster of the nearest training row, which is its own.
            own = self._method.readouts()[0] if readout == _BEST else readout
            first, second = np.split(self._merged(own, self._reader(own)(seen.paired)), 2)
            views = (first, second)
        outcome = Outcome(self.assignments(seen, readout), dataset, clusters, probed, views)
        return task_of(self._method).scores(outcome, self._objective)

    def _reader(self, name: str) -> Reader:
        if name not in self._readers:
            method, outputs = self._method, self.training.plain
            if name == _BEST:
                self._readers[name] = fit_best_readout(
                    method, self.training, self._seed, thorough=self._is_final
                )
            elif name == self._answer and getattr(method.settings, "recluster", False):
                assign = fit_best_cut(outputs["embedding"].numpy(), method.problem, self._seed)
                self._readers[name] = lambda seen: assign(seen["embedding"].numpy())
            else:
                self._readers[name] = method.reader(name, outputs, self._seed)
        return self._readers[name]

    def _read_in_blocks(self, seen: Observation, data: DeviceData) -> None:
        """The outputs for all of large data are never held at once. All workers must call this."""
        if seen.is_whole:
            return
        of_views = self._method.readouts()[:1] if seen.paired else []
        names = {self._answer, *self._readouts, *of_views} if self._group.leads else set()
        if getattr(self._method.settings, "from_sample", False) and seen is self.training:
            links = links_to_sample(seen.dataset, seen.rows)
            self._parts |= {(seen, name): self._reader(name)(seen.plain)[links] for name in names}
            return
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
            return fit_linear_probe(training, epochs, self._seed, self._group.device)


def begin_evaluation(
    method: BaseMethod,
    data: DeviceData,
    group: WorkerGroup,
    objective: str,
    seed: int,
    is_final: bool,
) -> Callable[[], Evaluation | None]:
    """Run the networks, on all workers. Return the rest of the work.

    That needs only their outputs, and only the leader's gives a result.
    """
    group.copy_leader_buffers(method)
    if structure := task_of(method).structure:
        return _begin_structured(structure, method, data, group, objective)
    evaluator = Evaluator(
        method, data, group, objective, seed, all_readouts=is_final, is_final=is_final
    )
    scored = evaluator.training if data.validation is None else evaluator.observe(data.validation)
    if not group.leads:
        return lambda: None
    diagnosis = method.diagnose(evaluator.training.plain, seed)

    def score() -> Evaluation:
        assignments = evaluator.assignments(evaluator.training)
        metrics = evaluator.scores(scored, thorough=is_final)
        if is_final:
            metrics |= evaluator.readout_scores(scored, metrics)
        # A small validation split can miss clusters that are not empty.
        clusters = method.problem.final_clusters
        metrics |= task_of(method).size_scores(assignments, clusters, objective_named(objective))
        metrics |= diagnosis
        # Checkpoints hold these, and load only plain Python numbers.
        return Evaluation({k: np.asarray(v).tolist() for k, v in metrics.items()}, assignments)

    return score


def _begin_structured(
    structure: Structure, method: BaseMethod, data: DeviceData, group: WorkerGroup, objective: str
) -> Callable[[], Evaluation | None]:
    validation = data.validation
    assert validation is not None
    precision = Precision(method.settings.precision, group.device, data.dataset.kind)
    outputs = Observer(method, precision, group).outputs(validation)

    def score() -> Evaluation:
        by_class = structure.class_scores(outputs, validation.dataset)
        return Evaluation(structure.mean_scores(by_class, objective), None)

    return score if group.leads else lambda: None
