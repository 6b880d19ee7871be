"""What one worker, or each of two, computes from one global batch. A script, run once per rank."""

import sys
from pathlib import Path

import torch
import torch.distributed as dist

from training.learning.batches import Batch
from training.learning.distributed import WorkerGroup
from training.learning.methods.base import Moment
from training.selection import observation

from support import blobs
from trials import FORMS, UNTRAINED, finished, on_cpu, trial_of

# 15 rows do not split evenly, and some weights leave parts of the network out.
CASES = {
    "concurl-even": ("concurl", 16, {}),
    "concurl-no-byol": ("concurl", 16, {"w_byol": 0.0}),
    "concurl-no-cluster": ("concurl", 15, {"w_cluster": 0.0}),
    "score-logdet": ("score", 15, {"loss": "logdet_cf"}),
    **{form: (form, 15, {}) for form in FORMS if form not in UNTRAINED},
}


def one_step_of_each_stage(group, form, rows, settings):
    trial = trial_of(form, on_cpu(*blobs(), view_widths=(2, 4)), group=group, **settings)
    # Freezes BatchNorm and dropout, whose statistics and draws would differ between workers.
    trial.method.eval()
    share, found = group.share_of(rows), {}
    for stage in trial.method.stages():
        views = torch.randn(stage.views, rows, 6, generator=torch.Generator().manual_seed(0))
        batch = Batch(list(views[:, share.rows]), share, (torch.arange(rows) % 3)[share.rows])
        terms = trial.backward(batch, Moment(stage.name, 0))
        losses = {name: group.sum(term) / group.size for name, term in terms.items()}
        parameters = trial.method.named_parameters()
        found[stage.name] = losses, {n: p.grad.clone() for n, p in parameters if p.grad is not None}
    return found


def results(group):
    large, small = on_cpu(*blobs(101)), on_cpu(*blobs(77))
    trials = {form: finished(trial_of(form, large, group=group)) for form in FORMS}
    pair = (trial_of("concurl", small, group=group, overlaps=each) for each in (False, True))
    return {
        "steps": {name: one_step_of_each_stage(group, *case) for name, case in CASES.items()},
        "assigned": {form: len(trial.assignments) for form, trial in trials.items() if group.leads},
        "histories": [finished(trial).history for trial in pair],
        "weights": {form: trial.method.state_dict() for form, trial in trials.items()},
    }


if __name__ == "__main__":
    rank, folder = int(sys.argv[1]), Path(sys.argv[2])
    torch.set_num_threads(1)
    observation.MAX_OBSERVED_ROWS, observation.BLOCK_ROWS = 80, 40  # So that it goes by blocks.
    dist.init_process_group("gloo", (folder / "meeting").as_uri(), rank=rank, world_size=2)
    torch.save(results(WorkerGroup(rank, 2)), folder / f"{rank}.pt")
    dist.destroy_process_group()
