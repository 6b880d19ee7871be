# ACT's paper: the steps of the augmentation, on CIFAR-10.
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
  photo_steps:
    - crop                        # 79.32 / 69.81
    - crop+grey                   # 89.18 / 85.65
    - crop+grey+colour            # 91.03 / 88.34
    - crop+grey+colour+flip       # 92.77 / 90.38

budget: {trials: 1}
