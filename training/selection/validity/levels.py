"""Quick clusterings at every level of detail, with the signs that each is the right one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from training.clustering import hierarchies
from training.clustering.embeddings import diffused, eigenvectors, on_the_sphere
from training.clustering.hierarchies import Hierarchy
from training.clustering.kmeans import fit_kmeans, means_of, refined
from training.clustering.metrics import adjusted_rand, contingency
from training.clustering.partitions import Graph
from training.clustering.structure import SHORT_RANGE
from training.core.dataset import Dataset
from training.core.neighbours.exact import fused
from training.selection.validity.indices import Indices, measure
from training.selection.validity.reference import MAX_ROWS, Geometry, Reference

MAX_WEIGHED_ROWS = 9000
FIRST_COUNTS, STEP = 11, 1.15
"""After so many, each count of a long range is that much higher than the last."""

MAX_SPECTRAL_COUNT = 25
ROWS_PER_PART, MAX_PARTS = 6, 800
DENSITY_NEIGHBOURS = 4
WIDEST_GAPS = 3
GEOMETRIES = 2
SIGNS_OF_A_CLEAN_CUT = {
    **{f"least_{kind}_persistence": 1 for kind in ("density", "links", "ward")},
    **{"density_gap": 1, "fused_worst_leak": -1, "silhouette": 1, "valley": 1},
}

Signs = dict[str, np.ndarray]


class Levels:
    """Three kinds of hierarchy on a sample of the rows: by variance, by density and by links."""

    def __init__(self, dataset: Dataset, counts: range, seed: int) -> None:
        reference = Reference.of(dataset)
        if counts[-1] > MAX_SPECTRAL_COUNT and len(reference.rows) == MAX_ROWS:
            reference = Reference.measure(dataset, MAX_WEIGHED_ROWS)
        self.rows, self._seed = reference.rows, seed
        clearest = _clearest_first(reference, dataset)
        self._x = x = clearest[0].points
        self._sample = Dataset(x, neighbours=fused([g.neighbours for g in reference.geometries]))
        self._sample.derived[Reference] = replace(
            reference, rows=np.arange(len(x)), geometries=clearest[:GEOMETRIES]
        )
        self._allowed = range(counts.start, min(counts.stop, len(x) // 2 + 1))
        self._graph = Graph.of(self._sample, min(counts[-1], MAX_SPECTRAL_COUNT))
        self._diffused = diffused(self._graph.edges, x)
        first, most = np.arange(min(len(x), hierarchies.MAX_ROWS)), counts[-1] + 1
        self._ward = Hierarchy.of(hierarchies.ward_linkage(x[first]), first, 1, 2 * most)
        self._links = Hierarchy.of(*self._linked_parts(most), 1, 2 * most)
        least = max(5, min(len(first) // 100, 15))
        spaces = [each.points for each in reference.geometries] if x.shape[1] <= 3 else [x]
        self._densities = [
            (
                Hierarchy.of(
                    hierarchies.density_linkage(each[first], DENSITY_NEIGHBOURS), first, least, most
                ),
                each,
            )
            for each in spaces
        ]

    def _linked_parts(self, least: int) -> tuple[np.ndarray, np.ndarray]:
        x, near = self._diffused, self._graph.neighbours[:, : self._graph.reach]
        count = min(max(min(len(x) // ROWS_PER_PART, MAX_PARTS), least), len(x))
        parts = fit_kmeans(x, count, self._seed, restarts=1)(x)
        edges = contingency(parts.repeat(near.shape[1]), parts[near].ravel(), (count, count))
        return hierarchies.graph_linkage(edges + edges.T), parts

    def _widest(self, hierarchy: Hierarchy) -> list[int]:
        by_gap = sorted(self._allowed, key=hierarchy.gap, reverse=True)
        return [count for count in by_gap[:WIDEST_GAPS] if hierarchy.gap(count)]

    @property
    def counts(self) -> list[int]:
        """A ladder, and the counts that last longest in any hierarchy."""
        every = (self._ward, self._links, *(hierarchy for hierarchy, _ in self._densities))
        ladder = [
            *self._allowed[: SHORT_RANGE if len(self._allowed) <= SHORT_RANGE else FIRST_COUNTS]
        ]
        while ladder and (step := max(round(ladder[-1] * STEP), ladder[-1] + 1)) in self._allowed:
            ladder.append(step)
        return sorted({*ladder, *(count for each in every for count in self._widest(each))})

    def measured(self) -> tuple[np.ndarray, list[np.ndarray], Signs]:
        """Return each clustering's count, its assignments of `rows`, and the signs."""
        if not (found := list(self._cuts())):
            return np.zeros(0, int), [], {}
        counts, cuts, each = zip(*found, strict=True)
        signs = {name: np.array([own[name] for own in each]) for name in each[0]}
        return np.array(counts), list(cuts), signs | of_finer_cuts(np.array(counts), signs)

    def _cuts(self) -> Iterator[tuple[int, np.ndarray, Indices]]:
        vectors = eigenvectors(self._graph.edges, MAX_SPECTRAL_COUNT, self._seed)
        for count in self.counts:
            cuts = [self._graph.smoothed(cut, 2) for cut in self._by_kmeans(count, vectors)]
            cuts.append(self._graph.smoothed(self._links.cut(count, self._x), 1))
            dense = [own.cut(count, x) for own, x in self._densities if count in self._widest(own)]
            wards = [self._ward.cut(count, self._x)] if count in self._widest(self._ward) else []
            shared = self._of_count(count, cuts)
            for cut in _distinct([*cuts, *dense, *wards]):
                yield (
                    count,
                    cut,
                    measure(cut, self._sample, count) | shared | self._persistence(cut),
                )

    def _by_kmeans(self, count: int, vectors: np.ndarray) -> list[np.ndarray]:
        """For many clusters, Ward's are a quicker and better start than k-means++."""
        if count <= MAX_SPECTRAL_COUNT:
            spaces = (self._x, on_the_sphere(vectors, count))
            return [fit_kmeans(x, count, self._seed, restarts=2)(x) for x in spaces]
        centres = means_of(self._diffused, self._ward.cut(count, self._x))
        return [pairwise_distances_argmin(self._diffused, refined(self._diffused, centres))]

    def _of_count(self, count: int, cuts: Sequence[np.ndarray]) -> Indices:
        return {
            "ward_gap": self._ward.gap(count) ** 0.5,
            "links_gap": self._links.gap(count) ** 0.5,
            "density_gap": max(own.gap(count) for own, _ in self._densities) ** 0.5,
            "methods_agree": float(np.mean([adjusted_rand(cut, cuts[-1]) for cut in cuts[:-1]])),
        }

    def _persistence(self, cut: np.ndarray) -> Indices:
        shares, found = np.bincount(cut) / len(cut), {}
        lifetimes = {
            "ward": self._ward.persistence(cut),
            "links": self._links.persistence(cut),
            "density": np.max([own.persistence(cut) for own, _ in self._densities], axis=0),
        }
        for name, own in lifetimes.items():
            found[f"{name}_persistence"] = shares @ own**0.5
            found[f"least_{name}_persistence"] = own[shares > 0].min() ** 0.5
        return found


def _clearest_first(reference: Reference, dataset: Dataset) -> list[Geometry]:
    """The rows' totals line counts up, which makes neighbours mutual but says nothing of topics."""
    geometries, names = reference.geometries, dataset.suited_rescalings
    if "tfidf" in names and not (dataset.view_widths or dataset.kind.traits.has_hog):
        pairs = zip(names, geometries, strict=True)
        geometries = [geometry for name, geometry in pairs if name in dataset.sound_rescalings]
    return sorted(geometries, key=lambda each: -each.is_mutual.mean())


def of_finer_cuts(counts: np.ndarray, signs: Signs) -> Signs:
    """A clean cut is still too coarse if a finer one is as clean."""
    found: Signs = {}
    for name, sign in SIGNS_OF_A_CLEAN_CUT.items():
        own = sign * signs[name]
        finer = np.where(counts > counts[:, None], own, own.min()).max(axis=1)
        found |= {f"finer_{name}": finer, f"also_finer_{name}": np.minimum(finer, own)}
    return found


def _distinct(cuts: list[np.ndarray]) -> Iterator[np.ndarray]:
    for number, cut in enumerate(cuts):
        if cut.min() < cut.max() and all(adjusted_rand(cut, seen) < 0.97 for seen in cuts[:number]):
            yield cut
