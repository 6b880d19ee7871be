"""Partial optimal transport (Zhang, Ren and He, ICLR 2024), which gives PROTOCOL its labels."""

import math
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from training.losses.precision import full_precision

Cost = Literal["neg_log", "double_softmax"]

MIN_PROBABILITY = 1e-8
MAX_ROUNDS = 1000
ROUNDS_PER_CHECK = 5
MIN_PLAIN_EPSILON = 0.05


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
    # On the host: the rounds are tiny, and each check would make it wait for a GPU.
    log_kernel = torch.nn.functional.pad(-cost.detach().cpu().double() / epsilon, (0, 1))
    targets = log_kernel.new_tensor([mass / clusters] * clusters + [1 - mass]) * len(cost)
    powers = log_kernel.new_tensor([kl_weight / (kl_weight + epsilon)] * clusters + [1])
    kernel, log_targets = log_kernel.exp(), targets.log()

    def plain_round(log_scales: Tensor) -> Tensor:
        return powers * (log_targets - ((1 / (kernel @ log_scales.exp())) @ kernel).log())

    def careful_round(log_scales: Tensor) -> Tensor:
        row_sums = (log_kernel + log_scales).logsumexp(dim=1, keepdim=True)
        return powers * (log_targets - (log_kernel - row_sums).logsumexp(dim=0))

    one_round = plain_round if epsilon >= MIN_PLAIN_EPSILON else careful_round
    log_scales, rounds = torch.zeros_like(targets), 0
    while rounds < MAX_ROUNDS:
        previous, log_scales, rounds = log_scales, one_round(log_scales), rounds + 1
        # At full mass the virtual cluster's scale is 0, and its change NaN.
        if rounds % ROUNDS_PER_CHECK == 0 and not ((log_scales - previous).abs() > tolerance).any():
            break
    plan = (log_kernel + log_scales).softmax(dim=1)[:, :clusters]
    return Transport(plan.to(cost), rounds)


@full_precision
def self_label_loss(plan: Tensor, cost: Tensor) -> Tensor:
    return (plan.detach() * cost).sum() / len(plan)
