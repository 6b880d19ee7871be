"""The standard tools that `auto` is compared with, each with its recommended settings."""

from collections.abc import Callable

import numpy as np
import torch
from sklearn.cluster import HDBSCAN, KMeans, SpectralClustering
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale, normalize, quantile_transform, scale

from training.networks.hog import GradientHistograms

from auto_data import Data

COMPONENTS = 40
EVOC_FEATURES = 4
MAX_MIXTURE_COMPONENTS = 25


def preprocessings(data: Data) -> dict[str, np.ndarray]:
    views = [view.reshape(len(view), -1).astype(np.float32) for view in data.views]
    joined = np.hstack(views)
    units = np.hstack([normalize(view) for view in views])
    found = {"standardised": scale(joined), "unit rows": units}
    if joined.shape[1] <= 100:  # A table: the scalings of columns that `auto` has.
        ranks = quantile_transform(joined, n_quantiles=min(len(joined), 1000))
        found |= {"raw": joined, "min-max": minmax_scale(joined), "ranks": ranks}
    if len(views) > 1:  # Or one view's unit would outweigh the features of the others.
        found["unit rows, standardised"] = scale(units)
    if joined.min() >= 0 and (joined == 0).mean() > 0.9:
        found["tf-idf"] = TfidfTransformer().fit_transform(joined).toarray()
    if data.views[0].ndim == 3:  # Grey images: the HOG features that `auto` has.
        images = torch.tensor(data.views[0][:, None], dtype=torch.float32)
        found["HOG"] = GradientHistograms(images.shape[1:])(images / images.max()).numpy()
    return found


def kmeans(x: np.ndarray, clusters: int, seed: int) -> np.ndarray:
    return KMeans(clusters, n_init=10, random_state=seed).fit_predict(x)


def spectral(x: np.ndarray, clusters: int, seed: int) -> np.ndarray:
    return SpectralClustering(
        clusters, affinity="nearest_neighbors", eigen_solver="lobpcg", random_state=seed
    ).fit_predict(x)


def umap_kmeans(x: np.ndarray, clusters: int, seed: int) -> np.ndarray:
    from umap import UMAP

    layout = UMAP(n_components=10, n_neighbors=15, min_dist=0, random_state=seed)
    return kmeans(layout.fit_transform(x), clusters, seed)


def evoc(x: np.ndarray, clusters: int, seed: int) -> np.ndarray:
    """It is told the number to aim at, and its noise joins the nearest cluster."""
    from evoc import EVoC

    found = EVoC(approx_n_clusters=clusters, random_state=seed).fit_predict(x.astype(np.float32))
    return _without_noise(x, found)


def idec(x: np.ndarray, clusters: int, seed: int) -> np.ndarray:
    from clustpy.deep import IDEC

    return IDEC(n_clusters=clusters, random_state=seed).fit(x).labels_


def hdbscan(x: np.ndarray, _clusters: int, seed: int) -> np.ndarray:
    """Its noise joins the nearest cluster, as each of `auto`'s rows is in one."""
    x = _reduced(x, seed)
    return _without_noise(x, HDBSCAN(min_cluster_size=max(5, len(x) // 100)).fit_predict(x))


def evoc_alone(x: np.ndarray, _clusters: int, seed: int) -> np.ndarray:
    from evoc import EVoC

    if x.shape[1] < EVOC_FEATURES:
        # It fails on fewer, and measures angles. Seen from far away, angles are distances.
        x = x - x.mean(axis=0)
        x = np.column_stack([x, np.full((len(x), EVOC_FEATURES), 5 * np.abs(x).max())])
    return _without_noise(x, EVoC(random_state=seed).fit_predict(x.astype(np.float32)))


def bertopic_recipe(x: np.ndarray, _clusters: int, seed: int) -> np.ndarray:
    """UMAP and then HDBSCAN, with BERTopic's defaults. Angles say nothing of a few features."""
    from umap import UMAP

    metric = "cosine" if x.shape[1] > 3 else "euclidean"
    layout = UMAP(n_neighbors=15, n_components=5, min_dist=0, metric=metric, random_state=seed)
    points = layout.fit_transform(x)
    return _without_noise(points, HDBSCAN(min_cluster_size=10).fit_predict(points))


def _without_noise(x: np.ndarray, found: np.ndarray) -> np.ndarray:
    if found.max() < 0:
        return np.zeros_like(found)
    return KNeighborsClassifier(1).fit(x[found >= 0], found[found >= 0]).predict(x)


def mixture_by_bic(x: np.ndarray, _clusters: int, seed: int) -> np.ndarray:
    x = _reduced(x, seed)
    counts = range(2, min(MAX_MIXTURE_COMPONENTS, len(x) // 10) + 1)
    models = (GaussianMixture(n, reg_covar=1e-4, random_state=seed).fit(x) for n in counts)
    return min(models, key=lambda model: model.bic(x)).predict(x)


def _reduced(x: np.ndarray, seed: int) -> np.ndarray:
    """The principal components on which `auto` measures."""
    x = PCA(min(COMPONENTS, *x.shape), random_state=seed).fit_transform(x).astype(float)
    return x / x.std()


Peer = Callable[[np.ndarray, int, int], np.ndarray]
PEERS: dict[str, Peer] = {
    "k-means": kmeans,
    "spectral": spectral,
    "UMAP": umap_kmeans,
    "EVoC": evoc,
    "IDEC": idec,
}
PEERS_WITHOUT_CLUSTERS: dict[str, Peer] = {
    "HDBSCAN": hdbscan,
    "BIC": mixture_by_bic,
    "EVoC without K": evoc_alone,
    "BERTopic": bertopic_recipe,
}
