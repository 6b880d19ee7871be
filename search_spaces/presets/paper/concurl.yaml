# ConCURL's paper: its three losses on STL-10.
# Full size: it needs GPUs, and we have not reproduced it.
# The comments give the published ACC (Regatti et al., arXiv 2010.01245, appendix A.6).

data:
  path: torchvision:stl10
  test: torchvision:stl10
  clusters: 10

methods:
  byol_kmeans:         # .290 train, .276 test
    method: concurl
    settings: {encoder: resnet34, epochs: 1000, w_cluster: 0, w_consensus: 0, readout: kmeans}
  byol_soft:           # .565 train, .560 test
    method: concurl
    settings: {encoder: resnet34, epochs: 1000, w_consensus: 0, readout: scores}
  concurl:             # .623 train, .611 test
    settings: {encoder: resnet34, epochs: 1000, readout: scores}

grid:
  method: [byol_kmeans, byol_soft, concurl]

budget: {trials: 1}
