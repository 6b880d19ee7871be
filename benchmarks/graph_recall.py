"""How close the approximate neighbour graph is to the exact one, on Fashion-MNIST's 60,000 images.

Usage: python benchmarks/graph_recall.py
"""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from training.clustering.fusion import neighbour_graph

from auto_data import fashion_mnist

NEAR, ASKED = 10, 2000

images, labels = fashion_mnist("train")
flat = images.reshape(len(images), -1).astype(np.float32)
exact = NearestNeighbors().fit(flat).kneighbors(flat[:ASKED], NEAR + 1)[1][:, 1:]
graph = neighbour_graph(images[:, None])[:ASKED]
recall = (exact[..., None] == graph[:, None]).any(axis=2).mean()
print(f"Of the {NEAR} nearest, the graph has {recall:.3f}")
for name, near in (("exact", exact), ("approximate", graph[:, :NEAR])):
    print(f"Of the sample's own class, {name}: {(labels[near] == labels[:ASKED, None]).mean():.3f}")
