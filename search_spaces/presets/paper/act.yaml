# ACT's paper: ACT and its baselines on CIFAR-10.
# Full size: it needs GPUs, and we have not reproduced it.
# Published figures are linear / 5-NN test accuracy in %, from the authors' repositories.

data:
  path: torchvision:cifar10
  test: torchvision:cifar10
  validation: 0.02                # ours: the authors train on all rows

methods:
  act:                            # 92.11 / 90.01
    settings: {encoder: resnet18, epochs: 1000, lambda: 5e-3, readout: kmeans}
  barlow_twins:                   # 83.96 / 81.18
    settings: {encoder: resnet18, epochs: 1000, readout: kmeans}
  haochen:                        # 86.95 / 82.83
    settings: {encoder: resnet18, epochs: 1000, readout: kmeans}
  simclr:                         # 91.80 / 88.42
    settings: {encoder: resnet18, epochs: 1000, readout: kmeans}
  byol:                           # 91.73 / 89.45
    settings: {encoder: resnet18, epochs: 1000, readout: kmeans}
  swav:                           # 85.32 / 81.61
    settings: {encoder: resnet18, epochs: 1000, readout: kmeans}

grid:
  method: [act, barlow_twins, haochen, simclr, byol, swav]

budget: {trials: 1}
