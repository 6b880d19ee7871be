"""The standard tools that `auto` is compared with, each with its recommended settings."""

from collections.abc import Callable

import numpy as np
import torch
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize, scale

from training.networks.hog import GradientHistograms

from auto_data import Data


def preprocessings(data: Data) -> dict[str, np.ndarray]:
    views = [view.reshape(len(view), -1).astype(np.float32) for view in data.views]
    joined = np.hstack(views)
    units = np.hstack([normalize(view) for view in views])
    found = {"standardised": scale(joined), "unit rows": units}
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


def idec(x: np.ndarray, clusters: int, seed: int) -> np.ndarray:
    from clustpy.deep import IDEC

    return IDEC(n_clusters=clusters, random_state=seed).fit(x).labels_


PEERS: dict[str, Callable[[np.ndarray, int, int], np.ndarray]] = {
    "k-means": kmeans,
    "spectral": spectral,
    "UMAP": umap_kmeans,
    "IDEC": idec,
}
