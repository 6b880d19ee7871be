"""How SCoRe's losses respond as three classes of unequal size move into one another.

The classes lie on a circle, and the angle between them shrinks to 0. The layout is ours, since
the authors' code does not have theirs. Run: python examples/cluster_overlap.py
"""

import math

import torch

from consweep.losses import score_loss

SIZES = (8, 4, 2)
HALF_WIDTH = 0.2
SEPARATIONS = (120, 90, 60, 30, 15, 0)
LOSSES = ("fl_cf", "gc_cf", "gc_sf", "logdet_cf", "logdet_sf")


def losses_at(degrees: float) -> dict[str, float]:
    spreads = [torch.linspace(-HALF_WIDTH, HALF_WIDTH, n, dtype=torch.float64) for n in SIZES]
    labels = torch.repeat_interleave(torch.tensor(SIZES))
    angles = torch.cat(spreads) + labels.double() * math.radians(degrees)
    points = torch.stack([angles.cos(), angles.sin()], dim=1)
    return {
        name: score_loss(name, points, labels, temperature=0, summed=True).item() for name in LOSSES
    }


if __name__ == "__main__":
    print("degrees", *(f"{name:>10}" for name in LOSSES))
    for degrees in SEPARATIONS:
        print(f"{degrees:7}", *(f"{value:10.3f}" for value in losses_at(degrees).values()))
