# ConCURL's paper: CIFAR-10 and CIFAR-100's 20 superclasses, with train and test joined.
# Full size: it needs GPUs, and we have not reproduced it.
# Our copy of the paper has no figures for these.

data:
  path: torchvision:cifar10
  splits: [train, test]
  clusters: 10

methods:
  concurl:
    settings: {encoder: resnet18, epochs: 1000, readout: scores}

grid:
  data:
    - torchvision:cifar10
    - {path: "torchvision:cifar100", labels: coarse_label, clusters: 20}

budget: {trials: 1}
