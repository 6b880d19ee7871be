"""Fits the last layer of a model to the answer."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from sklearn.cluster import MiniBatchKMeans
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from training.core.disk_array import Samples
from training.core.sampling import sampled_from_each
from training.networks.encoders import Architecture, Encoder
from training.networks.inference import outputs_for

MAX_HEAD_ROWS = 50_000
LANDMARKS = 256
ROWS_FOR_LANDMARKS = 4000
ENOUGH_AGREEMENT = 0.98
HELD_OUT_SHARE = 0.2
ITERATIONS, FURTHER_ITERATIONS = 120, 40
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
    """Logistic regression, on the first of several encoders that lets it follow the answer."""

    def __init__(self, x: Samples, targets: Targets, device: torch.device) -> None:
        rows = np.random.default_rng(0).permutation(
            sampled_from_each(targets.outputs, MAX_HEAD_ROWS)
        )
        self._rows, self._held_out = rows, int(HELD_OUT_SHARE * len(rows))
        self._x = x
        self._targets = targets
        self._device = device

    def fit(self, fronts: Sequence[Front]) -> FittedHead:
        best = None
        for front in self._with_landmarks(fronts):
            features = self._features(front, self._rows)
            regression = _Regression(features, self._targets, self._rows, self._device)
            regression.fit(slice(self._held_out, None), ITERATIONS)
            scores = regression.scores()
            agreement = (scores.argmax(axis=1) == self._targets.outputs[self._rows]).mean()
            if best is None or agreement > best[0]:
                best = (agreement, front, regression, scores[: self._held_out])
            if agreement >= ENOUGH_AGREEMENT:
                break
        assert best is not None
        _, front, regression, scores = best
        regression.fit(slice(None), FURTHER_ITERATIONS)
        return FittedHead(front, regression.head(), self._rows[: self._held_out], scores)

    def _features(self, front: Front, rows: np.ndarray) -> np.ndarray:
        return outputs_for(front.network.to(self._device), self._x, rows, self._device)

    def _with_landmarks(self, fronts: Sequence[Front]) -> Iterator[Front]:
        """Without an encoder, curved clusters need the nearness to k-means centres."""
        yield from fronts
        if fronts[-1].encoder.architecture == Architecture("input"):
            x = self._features(fronts[-1], self._rows[:ROWS_FOR_LANDMARKS])
            count = max(1, min(max(LANDMARKS, self._targets.width), len(x) // 2))
            model = MiniBatchKMeans(count, n_init=1, max_iter=10, random_state=0).fit(x)
            encoder = Architecture("landmarks", count).build(self._x.shape[1:])
            spread = max(model.inertia_ / len(x), 1e-6)
            state = {"0.centres": model.cluster_centers_, "0.spread": spread}
            encoder.load_state_dict({name: torch.tensor(value) for name, value in state.items()})
            yield Front(fronts[-1].rescale, encoder)


class _Regression:
    """SciPy's L-BFGS, with the loss on the device. Each fit goes on from the last."""

    def __init__(
        self, features: np.ndarray, targets: Targets, rows: np.ndarray, device: torch.device
    ) -> None:
        x = torch.from_numpy(features).to(device)
        self._centre, spread = x.mean(dim=0), x.std(dim=0).nan_to_num()
        # A unit that is nearly silent on this data must not be amplified for other data.
        self._spread = spread.clamp_min(max(0.1 * spread.mean().item(), 1e-12))
        self._x = (x - self._centre) / self._spread
        wanted, weights = targets.outputs[rows], targets.confidence[rows]
        if targets.probabilities is not None:
            wanted, weights = targets.probabilities[rows], np.ones(len(rows))
        self._wanted = torch.tensor(wanted, device=device)
        self._weights = torch.tensor(weights, device=device, dtype=torch.float32)
        self._values = np.zeros((targets.width, x.shape[1] + 1))
        """Each output's weights, and then its bias."""

    def fit(self, rows: slice, iterations: int) -> None:
        x, wanted, weights = self._x[rows], self._wanted[rows], self._weights[rows]

        def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
            values = self._on_device(flat).requires_grad_()
            errors = cross_entropy(_scores(x, values), wanted, reduction="none")
            loss = (weights @ errors + PENALTY * values[:, :-1].square().sum()) / len(x)
            loss.backward()
            assert values.grad is not None
            return loss.item(), values.grad.cpu().double().numpy().ravel()

        start, options = self._values.ravel(), {"maxiter": iterations, "ftol": 1e-6}
        found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
        self._values = found.x.reshape(self._values.shape)

    def scores(self) -> np.ndarray:
        return _scores(self._x, self._on_device(self._values)).cpu().numpy()

    def head(self) -> nn.Linear:
        values = self._on_device(self._values)
        weight = values[:, :-1] / self._spread
        head = nn.Linear(weight.shape[1], len(weight))
        head.load_state_dict({"weight": weight, "bias": values[:, -1] - weight @ self._centre})
        return head

    def _on_device(self, values: np.ndarray) -> Tensor:
        shaped = values.reshape(self._values.shape)
        return torch.tensor(shaped, dtype=torch.float32, device=self._x.device)


def _scores(x: Tensor, values: Tensor) -> Tensor:
    return x @ values[:, :-1].T + values[:, -1]
