"""A clustering and an objective as plain functions. sweep.yaml beside this file uses them."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score


def whitened_kmeans(x: np.ndarray, clusters: int, seed: int, components: int = 10) -> np.ndarray:
    points = PCA(components, whiten=True, random_state=seed).fit_transform(x)
    return KMeans(clusters, random_state=seed).fit_predict(points)


def silhouette(assignments: np.ndarray, x: np.ndarray) -> float:
    if len(set(assignments)) < 2:
        return -1.0
    return silhouette_score(x.reshape(len(x), -1), assignments)
