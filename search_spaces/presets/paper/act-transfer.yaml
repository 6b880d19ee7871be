# ACT's paper: features learned on CIFAR-100, and probed on CIFAR-10.
# Full size: it needs GPUs, and we have not reproduced it.
# Published figures are linear / 5-NN test accuracy in %, from the authors' repositories.

data:
  path: torchvision:cifar100
  test: torchvision:cifar100
  validation: 0.02                # ours: the authors train on all rows
  transfer: {path: "torchvision:cifar10", test: "torchvision:cifar10"}

methods:
  act:                            # 80.57 / 73.41
    settings: {encoder: resnet18, epochs: 1000, lambda: 5e-4, readout: kmeans}
  barlow_twins:                   # 73.56 / 66.34
    settings: {encoder: resnet18, epochs: 1000, readout: kmeans}

grid:
  method: [act, barlow_twins]

budget: {trials: 1}
