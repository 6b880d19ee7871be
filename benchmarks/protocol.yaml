# What PROTOCOL's and ConCURL's transport adds, with paired seeds, and what learning adds at all.
# Every entry has the same read-out. Labels subsample the rows and score; they choose nothing.
# docs/measurements.md has the results.

data:
  path: ../../shared/data/mat/Hdigit.mat
  clusters: 10

methods:
  protocol:
    trials: 1
    settings: &small
      {encoder_width: 256, latent_dim: 64, embedding_dim: 32, batch_size: 128, restarts: 3,
       rebalance: true}
  equal_transport:                # all of the mass, in clusters of equal size
    method: protocol
    trials: 1
    settings: {<<: *small, mass_start: 1, kl_weight: 10}
  no_rebalancing:                 # as many epochs, without the transport and its losses
    method: protocol
    trials: 1
    settings: {<<: *small, rebalance: false}
  concurl:
    trials: 1
    settings: &light
      {hidden_dim: 128, embedding_dim: 64, num_transforms: 16, projection_dim: 16, learning_rate: 3e-3}
  concurl_partial:
    method: concurl
    trials: 1
    settings: {<<: *light, transport: partial}
  no_learning:                    # the read-out on the input, under each scaling that suits it
    method: kmeans
    trials: all
    settings: {readout: best, restarts: 3}
    search:
      preprocessing: {choice: [standard, robust, raw, cosine, unit, weighted]}

grid:
  data:
    - ../../shared/data/mat/Hdigit.mat
    - path: [../../shared/data/mfeat/pix.csv.gz, ../../shared/data/mfeat/fou.csv.gz]
      labels: ../../shared/data/mfeat/labels.csv
    - {path: ../../shared/data/mat/Scene-15.mat, clusters: 15}
  imbalance_ratio: [0.1]
  method: [protocol, equal_transport, no_rebalancing, concurl, concurl_partial, no_learning]
  seed: [1, 2, 3]
  eval_every: [1000]              # only the end is compared

pruning: false
