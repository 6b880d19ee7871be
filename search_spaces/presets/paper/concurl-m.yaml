# ConCURL's paper: the number of transforms M, and their type, on STL-10.
# Full size: it needs GPUs, and we have not reproduced it.
# Published: ACC moves by about 0.06 either way; M = 30 or 50 did well, and neither type won.

data:
  path: torchvision:stl10
  test: torchvision:stl10
  clusters: 10

methods:
  concurl:
    settings: {encoder: resnet34, epochs: 1000, projection_dim: 64, readout: scores}

grid:
  transform: [projection, diagonal]
  num_transforms: [10, 20, 30, 40, 50, 60, 70, 80, 90, 100]

budget: {trials: 1}
