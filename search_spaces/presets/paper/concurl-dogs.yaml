# ConCURL's paper: its three losses on ImageNet-Dogs.
# Full size: it needs GPUs, and we have not reproduced it.
# The comments give the published ACC (Regatti et al., arXiv 2010.01245, appendix A.6).
# Give ImageNet's place with: --data imagenet/train --test imagenet/val

data:
  path: imagenet/train            # one folder per class, in both
  test: imagenet/val
  labels: folders
  classes: [n02085936, n02086646, n02088238, n02091467, n02097130, n02099601, n02101388,
            n02101556, n02102177, n02105056, n02105412, n02105855, n02107142, n02110958,
            n02112137]
  clusters: 15
  image_size: 160                 # our choice; our copy of the paper gives none

methods:
  byol_kmeans:         # .492 train, .444 test
    method: concurl
    settings: {encoder: resnet34, epochs: 500, w_cluster: 0, w_consensus: 0, readout: kmeans}
  byol_soft:           # .400 train, .408 test
    method: concurl
    settings: {encoder: resnet34, epochs: 500, w_consensus: 0, readout: scores}
  concurl:             # .452 train, .455 test
    settings: {encoder: resnet34, epochs: 500, readout: scores}

grid:
  method: [byol_kmeans, byol_soft, concurl]

budget: {trials: 1}
