"""Partial optimal transport (Zhang, Ren and He, ICLR 2024), which gives PROTOCOL its labels."""

import math
from typing import Literal, NamedTuple

import numpy as np
import torch
from scipy.special import logsumexp, softmax
from torch import Tensor

from training.learning.fusing.numbers import trial_by_trial
from training.learning.losses.precision import full_precision

Cost = Literal["neg_log", "double_softmax"]

MIN_PROBABILITY = 1e-8
MAX_ROUNDS = 1000
ROUNDS_PER_CHECK = 5
MIN_PLAIN_EPSILON = 0.05
CODE_TOLERANCE = 1e-3


class Transport(NamedTuple):
    plan: Tensor
    """(samples, clusters). Each row sums to at most 1, and the rows' mean sum is the mass."""

    rounds: int


@full_precision
def transport_cost(probabilities: Tensor, kind: Cost = "neg_log") -> Tensor:
    if kind == "double_softmax":
        return -probabilities.log_softmax(dim=1)
    return -probabilities.clamp_min(MIN_PROBABILITY).log()


def transported_mass(start: float, end: float, progress: float) -> float:
    """Rise from about `start` to `end` as `progress` goes from 0 to 1, and then stay."""
    return start + (end - start) * math.exp(-5 * (1 - min(progress, 1)) ** 2)


def partial_transport(
    cost: Tensor, mass: float, epsilon: float = 0.1, kl_weight: float = 0.1, tolerance: float = 1e-6
) -> Transport:
    """Send a share `mass` of the samples to clusters, and the rest to a free virtual one.

    A large `kl_weight` forces clusters of equal size. The plan carries no gradient.
    """
    if not 0 < mass <= 1:
        raise ValueError(f"mass is {mass}; it must be above 0 and at most 1.")
    clusters = cost.shape[1]
    # In NumPy: the rounds are tiny, and each check would make the host wait for a GPU.
    log_kernel = np.pad(-cost.detach().cpu().double().numpy() / epsilon, ((0, 0), (0, 1)))
    targets = np.array([mass / clusters] * clusters + [1 - mass]) * len(cost)
    powers = np.array([kl_weight / (kl_weight + epsilon)] * clusters + [1])

    def plain_round(log_scales: np.ndarray) -> np.ndarray:
        return powers * (log_targets - np.log((1 / (kernel @ np.exp(log_scales))) @ kernel))

    def careful_round(log_scales: np.ndarray) -> np.ndarray:
        row_sums = logsumexp(log_kernel + log_scales, axis=1, keepdims=True)
        return powers * (log_targets - logsumexp(log_kernel - row_sums, axis=0))

    one_round = plain_round if epsilon >= MIN_PLAIN_EPSILON else careful_round
    log_scales, rounds = np.zeros_like(targets), 0
    # At full mass the virtual cluster's scale is 0, and its change NaN.
    with np.errstate(divide="ignore", invalid="ignore"):
        kernel, log_targets = np.exp(log_kernel), np.log(targets)
        while rounds < MAX_ROUNDS:
            previous, log_scales, rounds = log_scales, one_round(log_scales), rounds + 1
            if (
                rounds % ROUNDS_PER_CHECK == 0
                and not (abs(log_scales - previous) > tolerance).any()
            ):
                break
    plan = softmax(log_kernel + log_scales, axis=1)[:, :clusters]
    return Transport(torch.from_numpy(plan).to(cost), rounds)


@full_precision
@trial_by_trial
def partial_codes(scores: Tensor, mass: float, epsilon: float, kl_weight: float) -> Tensor:
    """As `sinkhorn` for cosines (..., samples, clusters), but clusters may differ in size.

    A doubtful sample's code sums to less than 1, so it counts for less.
    """
    costs = (1 - scores).reshape(-1, *scores.shape[-2:])
    plans = [
        partial_transport(cost, mass, epsilon, kl_weight, CODE_TOLERANCE).plan for cost in costs
    ]
    return torch.stack(plans).view_as(scores) / mass


@full_precision
def self_label_loss(plan: Tensor, cost: Tensor) -> Tensor:
    return (plan.detach() * cost).sum() / len(plan)
