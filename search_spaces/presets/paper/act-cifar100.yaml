# ACT's paper: ACT and its baselines on CIFAR-100.
# Full size: it needs GPUs, and we have not reproduced it.
# Published figures are linear / 5-NN test accuracy in %, from the authors' repositories.

data:
  path: torchvision:cifar100
  test: torchvision:cifar100
  validation: 0.02                # ours: the authors train on all rows

methods:
  act:                            # 68.24 / 58.35
    settings: {encoder: resnet18, epochs: 1000, lambda: 5e-4, readout: kmeans}
  barlow_twins:                   # 56.75 / 47.91
    settings: {encoder: resnet18, epochs: 1000, readout: kmeans}
  haochen:                        # 53.75 / 48.40
    settings: {encoder: resnet18, epochs: 1000, readout: kmeans}
  simclr:                         # 66.83 / 56.56
    settings: {encoder: resnet18, epochs: 1000, readout: kmeans}
  byol:                           # 66.60 / 56.82
    settings: {encoder: resnet18, epochs: 1000, readout: kmeans}
  swav:                           # 56.80 / 47.09
    settings: {encoder: resnet18, epochs: 1000, readout: kmeans}

grid:
  method: [act, barlow_twins, haochen, simclr, byol, swav]

budget: {trials: 1}
