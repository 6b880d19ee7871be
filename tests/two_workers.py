"""What one worker, or each of two, computes from one global batch. A script, run once per rank."""

import sys
from pathlib import Path

import torch
import torch.distributed as dist

from training.batches import Batch
from training.distributed import Team
from training.methods.base import Moment

from support import blobs
from trials import finished, new_trial, on_cpu

# 15 rows do not split evenly, and some weights leave parts of the network out.
CASES = [(16, {}), (15, {}), (16, {"w_byol": 0.0}), (15, {"w_cluster": 0.0})]


def one_step(team, rows, settings):
    trial = new_trial(team=team, **settings)
    trial.method.eval()  # Freezes BatchNorm, whose statistics would differ between workers.
    views = torch.randn(2, rows, 6, generator=torch.Generator().manual_seed(0))
    share = team.share_of(rows)
    terms = trial.backward(Batch(list(views[:, share.rows]), share), Moment("train", 0))
    losses = {name: team.sum(term) / team.size for name, term in terms.items()}
    return losses, {name: p.grad for name, p in trial.method.named_parameters() if p.requires_grad}


def results(team):
    trial = finished(new_trial(on_cpu(*blobs(101)), team=team))
    return {
        "steps": [one_step(team, rows, settings) for rows, settings in CASES],
        "assignments": None if trial.assignments is None else trial.assignments.tolist(),
        "weights": trial.method.state_dict(),
    }


if __name__ == "__main__":
    rank, folder = int(sys.argv[1]), Path(sys.argv[2])
    torch.set_num_threads(1)
    dist.init_process_group("gloo", (folder / "meeting").as_uri(), rank=rank, world_size=2)
    torch.save(results(Team(rank, 2)), folder / f"{rank}.pt")
    dist.destroy_process_group()
