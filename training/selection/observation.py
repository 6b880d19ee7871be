"""Runs a method's networks over a data set, without training them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from training.core.dataset import Dataset
from training.core.sampling import sampled_rows
from training.core.seeds import derive_seed
from training.core.settings import TrainingSettings
from training.learning.augmentation import build_augmentation
from training.learning.augmentation.draws import Draws
from training.learning.device_data import DeviceData
from training.learning.distributed import WorkerGroup
from training.learning.heartbeat import beat
from training.learning.methods.base import BaseMethod, Outputs
from training.networks.inference import chunk_rows
from training.networks.precision import Precision
from training.selection.probes import LabelledFeatures

AGREEMENT_SAMPLES = 4096
MAX_OBSERVED_ROWS = 50_000
BLOCK_ROWS = 16_384


class Diverged(ArithmeticError):
    """Training produced NaN or infinity."""


@dataclass(frozen=True, eq=False)
class Observation:
    """A method's outputs for one split."""

    dataset: Dataset
    rows: np.ndarray
    """All of them or, of large data, a sample that is the same in every trial."""

    plain: Outputs

    paired: Outputs | None
    """For one view of some samples, followed by those for another view."""

    labelled: LabelledFeatures | None

    @property
    def is_whole(self) -> bool:
        return len(self.dataset) <= MAX_OBSERVED_ROWS


@dataclass(frozen=True)
class Observer:
    """Each worker runs its share of the rows, and all end with the outputs for the whole."""

    method: BaseMethod
    precision: Precision
    group: WorkerGroup
    needs_pairs: bool = False
    is_probed: bool = False

    def observe(self, data: DeviceData) -> Observation:
        rows = sampled_rows(len(data), MAX_OBSERVED_ROWS)
        plain = self._outputs(data, torch.from_numpy(rows), data.samples)
        paired = self._paired(data) if self.needs_pairs else None
        return Observation(data.dataset, rows, plain, paired, self._labelled(data, rows, plain))

    def blocks(self, data: DeviceData) -> Iterator[tuple[slice, Outputs]]:
        """Yield the outputs for all rows. Each block spans the data, which may be sorted."""
        count = math.ceil(len(data) / BLOCK_ROWS)
        for first in range(count):
            rows = torch.arange(first, len(data), count)
            yield slice(first, None, count), self._outputs(data, rows, data.samples)

    def outputs(self, data: DeviceData) -> Outputs:
        """For all rows at once, however many."""
        return self._outputs(data, torch.arange(len(data)), data.samples)

    def _labelled(
        self, data: DeviceData, rows: np.ndarray, outputs: Outputs
    ) -> LabelledFeatures | None:
        labels, known = data.dataset.labels, data.dataset.labelled_rows
        if not self.is_probed or labels is None or not len(known):
            return None
        # The sample could miss the few rows that have labels.
        if len(rows) < len(data) and len(known) < len(data):
            rows = known[sampled_rows(len(known), MAX_OBSERVED_ROWS)]
            outputs = self._outputs(data, torch.from_numpy(rows), data.samples)
        return LabelledFeatures.of(outputs.get("features", outputs["embedding"]), labels[rows])

    def _paired(self, data: DeviceData) -> Outputs:
        """Every trial is shown the same views, from the default augmentation.

        With its own, a trial could raise its agreement just by augmenting less.
        """
        augment = build_augmentation(TrainingSettings(), self.method.problem)
        order = torch.randperm(len(data), generator=torch.Generator().manual_seed(0))
        rows = order[: max(AGREEMENT_SAMPLES, self.method.problem.clusters)]
        alone = WorkerGroup(device=self.group.device)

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
        group = (
            self.group if len(rows) >= self.group.size else WorkerGroup(device=self.group.device)
        )
        share = group.share_of(len(rows))
        parts = []
        local_rows = rows[share.rows].to(group.device)
        for chunk in local_rows.split(chunk_rows(self.method, data.dataset.sample_shape)):
            samples = samples_of(chunk)
            with self.precision.autocast():
                parts.append(self.method.embed(samples))
            if not (self.is_probed or self.method.settings.picks_readout):
                parts[-1].pop("features", None)  # They can be far wider than the other outputs.
            beat()
        outputs = {
            name: share.gather(torch.cat([part[name].float() for part in parts])).cpu()
            for name in parts[0]
        }
        if not all(values.sum().isfinite() for values in outputs.values()):
            raise Diverged("The network's outputs are NaN or infinite.")
        return outputs
