from types import SimpleNamespace

import numpy as np
import torch

from training.clustering import ensembles
from training.core.dataset import Dataset
from training.core.neighbours.exact import nearest_neighbours


def test_confidence_follows_a_samples_own_cluster_when_refinement_changes_their_order(monkeypatch):
    """The vote's larger cluster loses samples, and so becomes the smaller one."""
    x = np.repeat([[0.0], [10.0]], [45, 55], axis=0) + np.linspace(0, 1, 100)[:, None]
    refined, voted = np.repeat([0, 1], [45, 55]), np.repeat([0, 1], [52, 48])
    monkeypatch.setattr(ensembles, "refine_with_lda", lambda *_: (refined, np.ones(100)))
    monkeypatch.setattr(ensembles, "cluster_stability", lambda *_: np.array([1.0, 0.1]))
    dataset = Dataset(x.astype(np.float32), neighbours=nearest_neighbours(x))
    pool = SimpleNamespace(
        ranked=[{"objective": 1.0}],
        max_members=8,
        dataset=dataset,
        clusters=2,
        device=torch.device("cpu"),
        looks_like_noise=False,
        assignments=lambda _: voted,
    )

    consensus = ensembles.refined_vote(pool).consensus

    assert consensus.assignments[[0, -1]].tolist() == [1, 0]
    np.testing.assert_allclose(consensus.confidence[[0, -1]], [0.1, 1.0])
