# ACT's paper: the weight λ, on CIFAR-10.
# Full size: it needs GPUs, and we have not reproduced it.
# Published figures are linear / 5-NN test accuracy in %, from the authors' repositories.

data:
  path: torchvision:cifar10
  test: torchvision:cifar10
  validation: 0.02                # ours: the authors train on all rows

methods:
  act:
    settings: {encoder: resnet18, epochs: 1000, readout: kmeans}

grid:
  lambda:
    - 5e-5                        # 90.11 / 87.72
    - 5e-4                        # 92.24 / 89.99
    - 1e-2                        # 92.47 / 90.33
    - 0.1                         # 92.77 / 90.38
    - 1.0                         # 91.75 / 89.76

budget: {trials: 1}
