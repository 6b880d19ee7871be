# ACT's paper: with and without the alignment term, on CIFAR-10.
# Full size: it needs GPUs, and we have not reproduced it.
# Published figures are linear / 5-NN test accuracy in %, from the authors' repositories.

data:
  path: torchvision:cifar10
  test: torchvision:cifar10
  validation: 0.02                # ours: the authors train on all rows

methods:
  act:
    settings: {encoder: resnet18, epochs: 1000, lambda: 0.1, readout: kmeans}

grid:
  w_align:
    - 1.0                         # 92.77 / 90.38
    - 0.0                         # 91.98 / 89.78

budget: {trials: 1}
