# ConCURL's paper: its three losses on ImageNet-10.
# Full size: it needs GPUs, and we have not reproduced it.
# The comments give the published ACC (Regatti et al., arXiv 2010.01245, appendix A.6).
# Give ImageNet's place with: --data imagenet/train --test imagenet/val

data:
  path: imagenet/train            # one folder per class, in both
  test: imagenet/val
  labels: folders
  classes: [n02056570, n02085936, n02128757, n02690373, n02692877, n03095699, n04254680,
            n04285008, n04467665, n07747607]
  clusters: 10
  image_size: 160                 # our choice; our copy of the paper gives none

methods:
  byol_kmeans:         # .818 train, .782 test
    method: concurl
    settings: {encoder: resnet34, epochs: 500, w_cluster: 0, w_consensus: 0, readout: kmeans}
  byol_soft:           # .905 train, .884 test
    method: concurl
    settings: {encoder: resnet34, epochs: 500, w_consensus: 0, readout: scores}
  concurl:             # .922 train, .864 test
    settings: {encoder: resnet34, epochs: 500, readout: scores}

grid:
  method: [byol_kmeans, byol_soft, concurl]

budget: {trials: 1}
