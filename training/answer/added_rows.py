"""Places new rows in a model's clusters or in new ones, and extends the model and its leaves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import normalize

from training.answer.grouping import EVERY_OUTPUT
from training.answer.leaves import USUAL_LEAVES_OF_A_CLUSTER, Leaves, centres_of, nearest_leaves
from training.answer.new_groups import NO_GROUP, new_groups, strangeness_of
from training.answer.parts import Parts
from training.answer.predictor import stream
from training.answer.stored_leaves import Sample, StoredLeaves
from training.answer.tree import Tree
from training.core.dataset import USUAL_NEIGHBOURS
from training.core.neighbours.exact import nearest_neighbours
from training.core.sampling import distinct_rows, sampled_rows
from training.data.source import Source
from training.networks.inference import outputs_for

MIN_WIDTH_FOR_ANGLES = 40
MIN_COMPARED_ROWS = 8


@dataclass(frozen=True)
class NewRows:
    """Each array has an entry for each sample that could be read."""

    samples: np.ndarray
    points: np.ndarray
    leaves: np.ndarray
    confidence: np.ndarray
    is_outlier: np.ndarray
    novelty: np.ndarray
    skipped: dict[int, str]

    @classmethod
    def read(cls, parts: Parts, source: Source, advance: Callable[[int], None]) -> "NewRows":
        """As the model places them."""
        assert parts.grouping is not None
        cluster_of_leaf, columns, skipped = np.array(parts.grouping.clusters), [], dict[int, str]()
        for part in stream(parts, source):
            is_read, found = np.isfinite(part.found.clusters), part.found
            nearest = found.leaves[is_read].astype(int)
            is_own = cluster_of_leaf[nearest] == found.clusters[is_read, None]
            own = (part.rows, found.points, found.confidence, found.distances > 1, part.novelty)
            samples, points, *doubts = (each[is_read] for each in own)
            leaves = _nearest_among(parts, points, nearest, is_own)
            columns.append((samples, points, leaves, *doubts))
            skipped |= part.skipped
            advance(part.rows[-1] + 1)
        joined: list[Any] = [*map(np.concatenate, zip(*columns, strict=True)), skipped]
        return cls(*joined)


def _nearest_among(
    parts: Parts, points: np.ndarray, leaves: np.ndarray, is_allowed: np.ndarray
) -> np.ndarray:
    """`leaves` has some for each point."""
    x, centres = leaf_features(parts, points), np.asarray(parts.leaf_centres)
    nearness = np.take_along_axis(2 * x @ centres.T - (centres**2).sum(axis=1), leaves, axis=1)
    return leaves[np.arange(len(x)), np.where(is_allowed, nearness, -np.inf).argmax(axis=1)]


def leaf_features(parts: Parts, points: np.ndarray) -> np.ndarray:
    """The points where the leaves' centres lie."""
    rescale, points = parts.preprocessing.rescale, points.astype(np.float32)
    if rescale is None or parts.preprocessing.sample_shape[1:] or not len(points):
        return points
    return outputs_for(rescale, points, np.arange(len(points)), torch.device("cpu"))


def with_rows(
    parts: Parts, stored: StoredLeaves, old_leaves: np.ndarray, rows: NewRows
) -> tuple[Parts, StoredLeaves, NewRows]:
    """`old_leaves` has each old row's leaf. The profiles do not count the new rows yet."""
    assert stored.sample is not None
    sample, old = stored.sample, stored.sample.points.astype(np.float32)
    # Copies of one row would pass for a crowd.
    compared = distinct_rows(rows.points)[0][: len(old)]
    pooled = np.concatenate([old, rows.points[compared]])
    space = normalize if pooled.shape[1] > MIN_WIDTH_FOR_ANGLES else np.asarray
    neighbours = nearest_neighbours(pooled := space(pooled))[:, :USUAL_NEIGHBOURS]
    found = np.full(len(compared), NO_GROUP)
    if min(len(compared), len(old)) >= MIN_COMPARED_ROWS:
        found = new_groups(neighbours, strangeness_of(pooled[len(old) :], pooled[: len(old)]))
    if found.max() != NO_GROUP:
        groups = np.concatenate([np.full(len(old), NO_GROUP), found])
        nearest = pairwise_distances_argmin(space(rows.points), pooled)
        nearest[compared] = len(old) + np.arange(len(compared))
        alike = (groups[neighbours] == groups[:, None]).mean(axis=1)
        parts, rows = _with_clusters(parts, rows, groups[nearest], alike[nearest])
    assert parts.grouping is not None
    clusters, count = np.array(parts.grouping.clusters), len(stored.leaves.sizes)
    pooled_leaves = np.concatenate([old_leaves[sample.positions], rows.leaves[compared]])
    centres, everyone = np.asarray(parts.leaf_centres), np.concatenate([old_leaves, rows.leaves])
    links = Leaves.of(pooled_leaves, neighbours, centres, [clusters[pooled_leaves]]).links
    links[:count, :count] = stored.leaves.links
    sizes = np.bincount(rows.leaves, minlength=len(clusters))
    sizes[:count] += stored.leaves.sizes
    leaves = Leaves(sizes, links)
    has_rows = np.bincount(everyone, minlength=len(sizes)) > 0
    tree = stored.tree
    if not np.array_equal(np.flatnonzero(has_rows), tree.living):
        tree = Tree.grown(Leaves(sizes * has_rows, links), clusters)
    sample = _thinned(sample, old_leaves, rows, clusters)
    return parts, replace(stored, leaves=leaves, tree=tree, sample=sample), rows


def _with_clusters(
    parts: Parts, rows: NewRows, groups: np.ndarray, alike: np.ndarray
) -> tuple[Parts, NewRows]:
    """`alike` is each row's share of neighbours in its own group."""
    assert parts.grouping is not None
    assert parts.support is not None
    grouping, members = parts.grouping.model_copy(deep=True), np.flatnonzero(groups != NO_GROUP)
    x, own = leaf_features(parts, rows.points[members]), groups[members]
    # Few and large, since a centre of a few rows is too noisy to draw later ones.
    centres = [
        centres_of(
            x[own == group], int(np.clip((own == group).sum() // 12, 2, USUAL_LEAVES_OF_A_CLUSTER))
        )
        for group in range(own.max() + 1)
    ]
    owners = np.repeat(np.arange(len(centres)), list(map(len, centres)))
    leaves, confidence = rows.leaves.copy(), rows.confidence.copy()
    leaves[members] = len(grouping.clusters) + nearest_leaves(
        x.__getitem__, own, np.concatenate(centres), owners
    )
    confidence[members] = alike[members]
    grouping.clusters += (grouping.columns + owners).tolist()
    grouping.outputs += [EVERY_OUTPUT] * len(owners)
    grouping.columns += len(centres)
    parts = replace(
        parts,
        grouping=grouping,
        leaf_centres=torch.tensor(np.concatenate([np.asarray(parts.leaf_centres), *centres])),
        support=parts.support.covering(rows.points[members[sampled_rows(len(members), 2000)]]),
    )
    is_outlier = rows.is_outlier & (groups == NO_GROUP)
    return parts, replace(rows, leaves=leaves, confidence=confidence, is_outlier=is_outlier)


def _thinned(sample: Sample, old_leaves: np.ndarray, rows: NewRows, clusters: np.ndarray) -> Sample:
    """Of the old sample and the new rows. Outliers stay out, so that later rows may join them."""
    positions = np.concatenate(
        [sample.positions, len(old_leaves) + np.flatnonzero(~rows.is_outlier)]
    )
    points = np.concatenate([sample.points, rows.points[~rows.is_outlier]])
    kept = Sample.of(
        points.__getitem__, clusters[np.concatenate([old_leaves, rows.leaves])[positions]]
    )
    return Sample(positions[kept.positions], kept.points)
