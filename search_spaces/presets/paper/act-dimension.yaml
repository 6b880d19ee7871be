# ACT's paper: the embedding's dimension, on CIFAR-10.
# Full size: it needs GPUs, and we have not reproduced it.
# Published figures are linear test accuracy in %, from the authors' repositories.
# Above 128 dimensions the batch grows, so that it can be whitened.

data:
  path: torchvision:cifar10
  test: torchvision:cifar10
  validation: 0.02                # ours: the authors train on all rows

methods:
  act:
    settings: {encoder: resnet18, epochs: 1000, lambda: 0.1, readout: kmeans}

grid:
  embedding_dim:
    - 32                          # 91.28
    - 64                          # 92.77
    - 128                         # 91.73
    - 256                         # 92.49
    - 512                         # 91.21

budget: {trials: 1}
