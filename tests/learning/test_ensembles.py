from types import SimpleNamespace

import numpy as np
import torch

from training.clustering import ensembles
from training.core.dataset import Dataset
from training.core.neighbours.exact import nearest_neighbours


def test_the_votes_follow_a_samples_own_cluster_when_refinement_changes_their_order(monkeypatch):
    """The vote's larger cluster loses samples, and so becomes the smaller one."""
    x = np.repeat([[0.0], [10.0]], [45, 55], axis=0) + np.linspace(0, 1, 100)[:, None]
    refined, voted = np.repeat([0, 1], [45, 55]), np.repeat([0, 1], [52, 48])
    monkeypatch.setattr(ensembles, "refine_with_lda", lambda *_: refined)
    dataset = Dataset(x.astype(np.float32), neighbours=nearest_neighbours(x))
    pool = SimpleNamespace(
        ranked=[{"objective": 1.0}],
        max_members=8,
        dataset=dataset,
        clusters=2,
        device=torch.device("cpu"),
        assignments=lambda _: voted,
    )

    consensus = ensembles.refined_vote(pool).consensus

    assert consensus.assignments[[0, -1]].tolist() == [1, 0]
    assert np.flatnonzero(consensus.confidence == 0).tolist() == list(range(45, 52))
