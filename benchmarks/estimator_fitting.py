"""Fits an Estimator to the candidates of many problems."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

from training.selection.validity.estimator import MAX_DEVIATIONS, Estimator

NEARLY_BEST = 0.04
"""A candidate that is this much worse than the best should be picked 1/e times as often."""

TEMPERATURE = 0.2
STEPS = 200


@dataclass(frozen=True)
class Candidates:
    """One problem's candidates: their indices, and their scores against the labels."""

    indices: pd.DataFrame
    scores: np.ndarray
    weight: float = 1


def fit_estimator(
    problems: Sequence[Candidates],
    inputs: Sequence[str],
    units: int,
    decay: float = 0.01,
    ranking: float = 0.15,
    directions: Sequence[int] = (),
) -> Estimator:
    """Its output should be each candidate's score, and should be highest for a problem's best.

    `directions` has the sign that each input's linear weight must have, or 0.
    """
    torch.manual_seed(0)
    joined = pd.concat([problem.indices[list(inputs)] for problem in problems])
    centre, scale = joined.mean(), joined.std().clip(lower=1e-6)
    x = torch.tensor(((joined - centre) / scale).to_numpy(), dtype=torch.float32)
    x, sizes = x.clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS), [len(p.scores) for p in problems]
    scores = pad_sequence([torch.tensor(p.scores).float() for p in problems], True, -torch.inf)
    is_real, weights = scores.isfinite(), torch.tensor([p.weight for p in problems])
    wanted, shares = (scores / NEARLY_BEST).softmax(dim=1), is_real / torch.tensor(sizes)[:, None]
    linear, hidden = torch.nn.Linear(len(inputs), 1), torch.nn.Linear(len(inputs), max(units, 1))
    output = torch.nn.Parameter(0.1 * torch.randn(units))
    optimiser = torch.optim.Adam([*linear.parameters(), *hidden.parameters(), output], lr=0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for _ in range(STEPS):
        flat = linear(x)[:, 0] + hidden(x)[:, :units].tanh() @ output
        logits = torch.zeros_like(scores).masked_scatter(is_real, flat)
        errors = binary_cross_entropy_with_logits(logits, scores.clamp(0, 1), reduction="none")
        picks = (logits / TEMPERATURE).masked_fill(~is_real, -1e4).log_softmax(dim=1)
        losses = (shares * errors - ranking * wanted * picks).sum(dim=1)
        penalty = sum(each.square().sum() for each in (linear.weight, hidden.weight, output / 3))
        optimiser.zero_grad()
        ((losses * weights).sum() / weights.sum() + decay * penalty).backward()
        optimiser.step()
        schedule.step()
        if directions:
            linear.weight.data[linear.weight * torch.tensor(directions) < 0] = 0
    each_unit = torch.column_stack([hidden.weight[:units], hidden.bias[:units], output])
    return Estimator(
        inputs=list(inputs),
        centre=rounded(centre),
        scale=rounded(scale),
        linear=rounded(linear.weight[0].detach()),
        bias=round(linear.bias.item(), 4),
        hidden=[rounded(unit) for unit in each_unit.detach()],
    )


def rounded(values: Sequence[float] | torch.Tensor | pd.Series | np.ndarray) -> list[float]:
    return [float(f"{value:.4g}") for value in np.asarray(values)]
