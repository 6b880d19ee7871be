"""Runs a method's networks over a data set, without training them."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from training.augmentation import build_augmentation
from training.augmentation.draws import Draws
from training.data.dataset import Dataset
from training.device_data import DeviceData
from training.distributed import Team
from training.inference import chunk_rows
from training.methods.base import Method, Outputs
from training.precision import Precision
from training.seeds import derive_seed
from training.settings import TrainingSettings

AGREEMENT_SAMPLES = 4096


class Diverged(ArithmeticError):
    """Training produced NaN or infinity."""


@dataclass(frozen=True)
class Observation:
    dataset: Dataset
    plain: Outputs
    paired: Outputs | None
    """For one view of some samples, followed by those for another view."""


@dataclass(frozen=True)
class Observer:
    """Each worker runs its share of the rows, and all end with the outputs for the whole."""

    method: Method
    precision: Precision
    team: Team
    needs_pairs: bool
    needs_features: bool
    """They can be far wider than the other outputs."""

    def observe(self, data: DeviceData) -> Observation:
        plain = self._outputs(data, torch.arange(len(data)), data.samples)
        return Observation(data.dataset, plain, self._paired(data) if self.needs_pairs else None)

    def _paired(self, data: DeviceData) -> Outputs:
        """Every trial is shown the same views, from the default augmentation.

        With its own, a trial could raise its agreement just by augmenting less.
        """
        augment = build_augmentation(TrainingSettings(), self.method.problem)
        order = torch.randperm(len(data), generator=torch.Generator().manual_seed(0))
        rows = order[: max(AGREEMENT_SAMPLES, self.method.problem.clusters)]
        alone = Team(device=self.team.device)

        def outputs_of(view: int) -> Outputs:
            def samples(chunk: Tensor) -> Tensor:
                seed = derive_seed("agreement", view, int(chunk[0]))
                return augment(data, chunk, view, Draws(seed, alone.share_of(len(chunk))))

            return self._outputs(data, rows, samples)

        first, second = outputs_of(0), outputs_of(1)
        return {name: torch.cat([first[name], second[name]]) for name in first}

    @torch.no_grad()
    def _outputs(
        self, data: DeviceData, rows: Tensor, samples_of: Callable[[Tensor], Tensor]
    ) -> Outputs:
        self.method.eval()
        # With fewer rows than workers some would have none, so each takes them all.
        team = self.team if len(rows) >= self.team.size else Team(device=self.team.device)
        share = team.share_of(len(rows))
        parts = []
        local_rows = rows[share.rows].to(team.device)
        for chunk in local_rows.split(chunk_rows(self.method, data.dataset.sample_shape)):
            samples = samples_of(chunk)
            with self.precision.autocast():
                parts.append(self.method.embed(samples))
            if not self.needs_features:
                parts[-1].pop("features", None)
        outputs = {
            name: share.gather(torch.cat([part[name].float() for part in parts])).cpu()
            for name in parts[0]
        }
        if not all(values.isfinite().all() for values in outputs.values()):
            raise Diverged("The network's outputs are NaN or infinite.")
        return outputs
