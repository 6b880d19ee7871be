# A function and a scikit-learn clusterer compete, and a function ranks them.

data: {path: "sklearn:digits", clusters: 10}

methods:
  whitened:
    method: mine:whitened_kmeans
    search:
      components: {int: [5, 30]}
  dbscan:
    method: sklearn.cluster:DBSCAN
    search:
      eps: {uniform: [1, 1.6]}
      min_samples: {log: [3, 20]}

objective: mine:silhouette
budget: {trials: 8}
