# ConCURL's paper: the dimension of the random projections, on STL-10.
# Full size: it needs GPUs, and we have not reproduced it.
# Published: ACC moves by about 0.06 either way.

data:
  path: torchvision:stl10
  test: torchvision:stl10
  clusters: 10

methods:
  concurl:
    settings: {encoder: resnet34, epochs: 1000, transform: projection, num_transforms: 50, readout: scores}

grid:
  projection_dim: [32, 64, 128, 256, 512]

budget: {trials: 1}
