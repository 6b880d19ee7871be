"""Reads a method's assignments and scores them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from training.augmentation import build_augmentation
from training.augmentation.draws import Draws
from training.device_data import DeviceData
from training.distributed import Team
from training.inference import chunk_rows
from training.methods.base import Method, Outputs
from training.metrics import LABEL_METRICS, ClusterSizes, label_scores
from training.objectives import Objective, agreement, modularity
from training.precision import Precision
from training.seeds import derive_seed
from training.settings import TrainingSettings

AGREEMENT_SAMPLES = 4096


class Diverged(ArithmeticError):
    """Training produced NaN or infinity."""


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, float]
    assignments: np.ndarray


def readout_columns(method: type[Method]) -> list[str]:
    """The columns in which a final evaluation scores each read-out."""
    metrics = ("objective", *LABEL_METRICS)
    return [f"{metric}_{readout}" for readout in method.all_readouts for metric in metrics]


class Evaluator:
    """All workers run the networks on their share of the rows; the leader scores the whole."""

    def __init__(
        self, method: Method, data: DeviceData, precision: Precision, team: Team, seed: int
    ) -> None:
        self._method = method
        self._data = data
        self._precision = precision
        self._team = team
        self._seed = seed

    def evaluate(self, objective: Objective, *, every_readout: bool) -> Evaluation | None:
        """Score the method as it stands. Workers other than the leader get None."""
        self._team.copy_leader_buffers(self._method)
        outputs = self._plain_outputs()
        paired = self._paired_outputs() if objective == "agreement" else None
        if not self._team.leads:
            return None
        main, *others = self._method.readouts()
        assignments, scores = self._score(main, outputs, paired)
        metrics = {
            **scores,
            **ClusterSizes(assignments, self._method.problem.clusters).columns(),
            **self._method.diagnose(outputs, self._seed),
        }
        if every_readout:
            by_readout = {name: self._score(name, outputs, paired)[1] for name in others}
            for name, values in {main: scores, **by_readout}.items():
                metrics |= {f"{metric}_{name}": value for metric, value in values.items()}
        # Checkpoints hold these, and load only plain Python numbers.
        plain = {name: np.asarray(value).item() for name, value in metrics.items()}
        return Evaluation(plain, assignments)

    def _score(
        self, readout: str, outputs: Outputs, paired: Outputs | None
    ) -> tuple[np.ndarray, dict[str, float]]:
        dataset = self._data.dataset
        assignments = self._read_out(readout, outputs)
        if paired is not None:
            first, second = np.split(self._read_out(readout, paired), 2)
            objective = agreement(first, second, self._method.problem.clusters)
        else:
            objective = modularity(assignments, dataset, self._method.problem.clusters)
        return assignments, {"objective": objective, **label_scores(assignments, dataset.labels)}

    def _read_out(self, name: str, outputs: Outputs) -> np.ndarray:
        return self._method.read_out(name, outputs, self._seed).astype(np.int32)

    def _plain_outputs(self) -> Outputs:
        return self._outputs(torch.arange(len(self._data)), self._data.samples)

    def _paired_outputs(self) -> Outputs:
        """Outputs for one view of some samples, followed by those for another view.

        Every trial is shown the same views, from the default augmentation. With its own, a trial
        could raise its agreement just by augmenting less.
        """
        augment = build_augmentation(TrainingSettings(), self._method.problem)
        order = torch.randperm(len(self._data), generator=torch.Generator().manual_seed(0))
        rows = order[: max(AGREEMENT_SAMPLES, self._method.problem.clusters)]
        alone = Team(device=self._team.device)

        def outputs_of(view: int) -> Outputs:
            def samples(chunk: Tensor) -> Tensor:
                seed = derive_seed("agreement", view, int(chunk[0]))
                return augment(self._data, chunk, view, Draws(seed, alone.share_of(len(chunk))))

            return self._outputs(rows, samples)

        first, second = outputs_of(0), outputs_of(1)
        return {name: torch.cat([first[name], second[name]]) for name in first}

    @torch.no_grad()
    def _outputs(self, rows: Tensor, samples_of: Callable[[Tensor], Tensor]) -> Outputs:
        self._method.eval()
        share = self._team.share_of(len(rows))
        parts = []
        local_rows = rows[share.rows].to(self._team.device)
        for chunk in local_rows.split(chunk_rows(self._method, self._data.dataset.sample_shape)):
            samples = samples_of(chunk)
            with self._precision.autocast():
                parts.append(self._method.embed(samples))
        outputs = {
            name: share.gather(torch.cat([part[name] for part in parts])).cpu() for name in parts[0]
        }
        if not all(values.isfinite().all() for values in outputs.values()):
            raise Diverged("The network's outputs are NaN or infinite.")
        return outputs
