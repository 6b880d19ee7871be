"""A capped sample of the embeddings, laid out on a map, with each cluster's examples marked."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.manifold import TSNE

from training.clustering.embeddings import fit_components

MIN_MAPPED_ROWS, MAPPED_ROWS, ROWS_OF_ALL_MAPS = 150, 1200, 7200
COMPONENTS = 32
EXAMPLES_OF_A_KIND = 8
MAX_EXAMPLES_OF_A_KIND = 800
"""Over all clusters."""

MIN_ROWS_FOR_TSNE = 10


def mapped_samples(
    assignments: np.ndarray,
    confidence: np.ndarray,
    embed: Callable[[np.ndarray], np.ndarray],
    maps: int = 1,
) -> tuple[np.ndarray, dict[str, Any]]:
    """Return the positions of some samples, and their columns. `embed` takes such positions.

    A map takes seconds, so where a sweep has many `maps`, each gets fewer rows.
    """
    count = np.clip(ROWS_OF_ALL_MAPS // maps, MIN_MAPPED_ROWS, MAPPED_ROWS)
    rows = _sampled(assignments, confidence, count)
    embeddings, _ = fit_components(embed(rows), COMPONENTS, seed=0, max_rows=len(rows))
    x, y = _laid_out(embeddings).T
    return rows, {"x": x, "y": y, "embedding": list(embeddings)}


def examples_among(
    assignments: np.ndarray, confidence: np.ndarray, embeddings: np.ndarray, is_eligible: np.ndarray
) -> dict[str, np.ndarray]:
    """The columns that mark each cluster's typical and doubtful samples."""
    kinds: np.ndarray = np.full(len(assignments), None)
    ranks: np.ndarray = np.full(len(assignments), None)
    each = _examples_of_a_kind(assignments)
    for cluster in np.unique(assignments[is_eligible]):
        own = np.flatnonzero((assignments == cluster) & is_eligible)
        surest_first = own[_by_certainty(embeddings[own], confidence[own])]
        typical = surest_first[: min(each, (len(own) + 1) // 2)]
        doubtful = surest_first[len(typical) :][::-1][:each]
        for kind, chosen in (("typical", typical), ("doubtful", doubtful)):
            kinds[chosen], ranks[chosen] = kind, range(len(chosen))
    return {"example": kinds, "example_rank": ranks}


def _examples_of_a_kind(assignments: np.ndarray) -> int:
    return int(np.clip(MAX_EXAMPLES_OF_A_KIND // len(set(assignments)), 1, EXAMPLES_OF_A_KIND))


def _sampled(assignments: np.ndarray, confidence: np.ndarray, count: int) -> np.ndarray:
    """A random sample, topped up so that even the smallest cluster has its examples."""
    random, each = np.random.default_rng(0), _examples_of_a_kind(assignments)
    parts = [random.permutation(len(assignments))[:count]]
    for cluster in np.unique(assignments):
        group = random.permutation(np.flatnonzero(assignments == cluster))
        by_confidence = group[np.argsort(confidence[group], kind="stable")]
        parts += [by_confidence[:each], by_confidence[-each:]]
    return np.unique(np.concatenate(parts))


def _by_certainty(embeddings: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """Many samples tie in confidence. Of those, the ones near the cluster's middle come first."""
    distances = np.linalg.norm(embeddings - np.median(embeddings, axis=0), axis=1)
    return np.lexsort((distances, -confidence.round(2)))


def _laid_out(embeddings: np.ndarray) -> np.ndarray:
    planar = np.pad(embeddings, ((0, 0), (0, max(0, 2 - embeddings.shape[1]))))
    if len(planar) < MIN_ROWS_FOR_TSNE:
        return planar[:, :2]
    # t-SNE cannot start from points that all lie on one line.
    jitter = np.random.default_rng(0).normal(size=planar.shape) * 1e-4 * (planar.std() or 1)
    model = TSNE(perplexity=min(30, len(planar) / 4), max_iter=400, angle=0.7, random_state=0)
    return model.fit_transform(planar + jitter)
