# Each learned method that `auto` could try, beside the strongest control that learns nothing.
# `validity` picks each entry's trial. Labels only score. docs/measurements.md has the results.

data: {path: ../../shared/data/embeddings/cifar10_test_dinov2_small.npz, clusters: 10}

methods:
  no_learning:
    method: spectral
    trials: all
    settings: {restarts: 2, smoothing: 1, distinct_rows: true, unit_length: true}
    search:
      preprocessing: {choice: [cosine, unit]}
      embedding: {choice: [eigenvectors, diffusion]}
      overcluster: {choice: [1, 3]}
      graph: {choice: [joint, views]}
  concurl_prototypes:
    trials: all
    settings: {preprocessing: cosine, distinct_rows: true, unit_length: true}
    search:
      balance: {choice: [0, 0.5, 1]}
  concurl:
    trials: 1
    settings:
      {hidden_dim: 128, embedding_dim: 64, num_transforms: 16, projection_dim: 16, anneal: true,
       learning_rate: 4e-3, temperature: 0.2, epsilon: 0.1, feature_dropout: 0.4, smoothing: 3}
  protocol:
    trials: 1
    settings: {encoder_width: 256, latent_dim: 64, embedding_dim: 32, batch_size: 128, restarts: 3}

grid:
  data:
    - ../../shared/data/embeddings/cifar10_test_dinov2_small.npz
    - ../../shared/data/longtail/hdigit.mat
  method: [no_learning, concurl_prototypes, concurl, protocol]
  eval_every: [1000]              # only the end is compared

objective: validity
budget: {trials: 16}
pruning: false
seed: 1
