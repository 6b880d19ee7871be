"""Fits the last layer of a model to the answer."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from sklearn.cluster import MiniBatchKMeans
from torch import Tensor, nn
from torch.nn.functional import pad

from training.core.disk_array import Samples
from training.core.sampling import ROWS_OF_EACH, sampled_from_each
from training.networks.encoders import Architecture, Encoder
from training.networks.inference import outputs_for

MAX_HEAD_ROWS = 50_000
LANDMARKS = 256
ROWS_FOR_LANDMARKS = 4000
ROWS_TO_CHOOSE = 2500
ENOUGH_AGREEMENT = 0.98
HELD_OUT_SHARE = 0.2
ITERATIONS, FURTHER_ITERATIONS = 120, 40
MIN_LOG = -60
"""Smaller probabilities would be denormal numbers, with which a CPU is slow."""

PENALTY = 0.1
"""On the squared weights, against the summed loss of all samples."""


class Targets(NamedTuple):
    """What the head learns: classifiers' mean probabilities, or else each row's output."""

    outputs: np.ndarray
    confidence: np.ndarray
    """Doubtful samples count less."""

    width: int
    """The number of outputs."""

    probabilities: np.ndarray | None = None


class Front(NamedTuple):
    """What comes before the head."""

    rescale: Any
    encoder: Encoder

    @property
    def network(self) -> nn.Module:
        return nn.Sequential(self.rescale or nn.Identity(), self.encoder)


class FittedHead(NamedTuple):
    front: Front
    head: nn.Linear
    held_out: np.ndarray
    held_out_scores: np.ndarray
    """Of the head before it learned from those rows too."""


class HeadFitter:
    """Logistic regression, on whichever of several encoders lets it follow the answer."""

    def __init__(self, x: Samples, targets: Targets, device: torch.device) -> None:
        rows = np.random.default_rng(0).permutation(
            sampled_from_each(targets.outputs, MAX_HEAD_ROWS)
        )
        self._rows, self._held_out = rows, int(HELD_OUT_SHARE * len(rows))
        self._x = x
        self._targets = targets
        self._device = device

    def fit(self, fronts: Sequence[Front]) -> FittedHead:
        front = self._best_of(fronts)
        regression = self._regression(front, self._rows)
        regression.fit(slice(self._held_out, None), ITERATIONS)
        scores = regression.scores()[: self._held_out]
        regression.fit(slice(None), FURTHER_ITERATIONS)
        return FittedHead(front, regression.head(), self._rows[: self._held_out], scores)

    def _best_of(self, fronts: Sequence[Front]) -> Front:
        """Each is fitted to most of a sample. The rest counts as much in the choice."""
        if len(fronts) == 1 and not _is_plain(fronts[0]):
            return fronts[0]
        rows = self._rows[: max(ROWS_TO_CHOOSE, ROWS_OF_EACH * self._targets.width)]
        left_out, tried = int(HELD_OUT_SHARE * len(rows)), []
        for front in self._with_landmarks(fronts):
            regression = self._regression(front, rows)
            regression.fit(slice(left_out, None), ITERATIONS)
            agrees = regression.scores().argmax(axis=1) == self._targets.outputs[rows]
            if agrees.mean() >= ENOUGH_AGREEMENT:
                return front
            tried.append((agrees[left_out:].mean() + agrees[: left_out or None].mean(), front))
        return max(tried, key=lambda pair: pair[0])[1]

    def _regression(self, front: Front, rows: np.ndarray) -> "_Regression":
        return _Regression(self._features(front, rows), self._targets, rows, self._device)

    def _features(self, front: Front, rows: np.ndarray) -> np.ndarray:
        return outputs_for(front.network.to(self._device), self._x, rows, self._device)

    def _with_landmarks(self, fronts: Sequence[Front]) -> Iterator[Front]:
        """Without an encoder, curved clusters need the nearness to k-means centres.

        Clusters that outnumber those are too small to be curved.
        """
        yield from fronts
        if _is_plain(fronts[-1]) and self._targets.width <= LANDMARKS:
            x = self._features(fronts[-1], self._rows[:ROWS_FOR_LANDMARKS])
            count = max(1, min(LANDMARKS, len(x) // 2))
            model = MiniBatchKMeans(count, n_init=1, max_iter=10, random_state=0).fit(x)
            encoder = Architecture("landmarks", count).build(self._x.shape[1:])
            spread = max(model.inertia_ / len(x), 1e-6)
            state = {"0.centres": model.cluster_centers_, "0.spread": spread}
            encoder.load_state_dict({name: torch.tensor(value) for name, value in state.items()})
            yield Front(fronts[-1].rescale, encoder)


def _is_plain(front: Front) -> bool:
    return front.encoder.architecture == Architecture("input")


class _Regression:
    """SciPy's L-BFGS, with the loss on the device. Each fit goes on from the last."""

    def __init__(
        self, features: np.ndarray, targets: Targets, rows: np.ndarray, device: torch.device
    ) -> None:
        x = torch.from_numpy(features).to(device)
        self._centre, spread = x.mean(dim=0), x.std(dim=0).nan_to_num()
        # A unit that is nearly silent on this data must not be amplified for other data.
        self._spread = spread.clamp_min(max(0.1 * spread.mean().item(), 1e-12))
        # Samples are columns, since a softmax over a short last axis is slow.
        self._x = torch.cat([((x - self._centre) / self._spread).T, x.new_ones(1, len(x))])
        if targets.probabilities is None:
            wanted = np.zeros((targets.width, len(rows)), np.float32)
            wanted[targets.outputs[rows], np.arange(len(rows))] = targets.confidence[rows]
        else:
            wanted = targets.probabilities[rows].T
        self._wanted = torch.tensor(wanted, device=device, dtype=torch.float32)
        """Each sample's column sums to its weight."""
        self._values = np.zeros((targets.width, len(self._x)))
        """Each output's weights, and then its bias."""

    def fit(self, rows: slice, iterations: int) -> None:
        x, wanted = self._x[:, rows].contiguous(), self._wanted[:, rows].contiguous()
        weights, count = wanted.sum(dim=0), x.shape[1]

        def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
            values = self._on_device(flat)
            logs = (values @ x).log_softmax(dim=0).clamp_min(MIN_LOG)
            penalised = pad(values[:, :-1], (0, 1))
            loss = PENALTY * penalised.square().sum() - (wanted * logs).sum()
            gradient = 2 * PENALTY * penalised + (logs.exp() * weights - wanted) @ x.T
            return loss.item() / count, gradient.cpu().double().numpy().ravel() / count

        start, options = self._values.ravel(), {"maxiter": iterations, "ftol": 1e-5}
        found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
        self._values = found.x.reshape(self._values.shape)

    def scores(self) -> np.ndarray:
        return (self._on_device(self._values) @ self._x).T.cpu().numpy()

    def head(self) -> nn.Linear:
        values = self._on_device(self._values)
        weight = values[:, :-1] / self._spread
        head = nn.Linear(weight.shape[1], len(weight))
        head.load_state_dict({"weight": weight, "bias": values[:, -1] - weight @ self._centre})
        return head

    def _on_device(self, values: np.ndarray) -> Tensor:
        shaped = values.reshape(self._values.shape)
        return torch.tensor(shaped, dtype=torch.float32, device=self._x.device)
