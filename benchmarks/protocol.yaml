# PROTOCOL, tuned and at its defaults, against ConCURL and k-means as the classes grow unequal.
# Labels subsample the rows and score the answers; they choose nothing.
# docs/measurements.md has the results.

data:
  path: ../../shared/data/mat/Hdigit.mat
  clusters: 10

methods:
  protocol_tuned:
    method: protocol
    settings: &small {encoder_width: 256, latent_dim: 64, embedding_dim: 32, restarts: 10}
    search:                       # the preset's, and the batch size
      mass_start: {uniform: [0.05, 0.5]}
      mass_end: {uniform: [0.6, 1]}
      kl_weight: {log: [0.03, 3]}
      positive_weight: {uniform: [0.5, 0.95]}
      temperature: {log: [0.1, 1]}
      class_temperature: {uniform: [0.5, 1]}
      learning_rate: {log: [1e-4, 3e-3]}
      batch_size: {choice: [64, 128]}
  protocol:
    trials: 1
    settings: *small
  concurl:
    trials: 8
    settings: {hidden_dim: 128, embedding_dim: 64}
    search:                       # the preset's
      transform: {choice: [projection, diagonal]}
      num_transforms: {int: [10, 100]}
      projection_dim: {choice: [8, 16, 32], when: {transform: projection}}
      w_cluster: {log: [0.25, 4]}
      w_consensus: {log: [0.25, 4]}
      learning_rate: {log: [1e-3, 1e-2]}
  kmeans:
    trials: 1

grid:
  data:
    - ../../shared/data/mat/Hdigit.mat
    - path: [../../shared/data/mfeat/pix.csv.gz, ../../shared/data/mfeat/fou.csv.gz]
      labels: ../../shared/data/mfeat/labels.csv
  imbalance_ratio: [1.0, 0.5, 0.1]
  method: [protocol_tuned, protocol, concurl, kmeans]

budget: {trials: 24}
repeats: 3
