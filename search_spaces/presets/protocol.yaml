# PROTOCOL, for several views and unequal clusters: consweep run protocol --data A B --clusters K
# Data with one view, like these digits, is seen through two augmented ones.

data:
  path: sklearn:digits
  clusters: 10
  # imbalance_ratio: 0.1          # subsample by label; to compare ratios, list them under `grid`

methods:
  protocol:
    settings:                     # a size for CPUs; paper/protocol has the published one
      encoder: mlp                # one for each view
      encoder_width: 256
      latent_dim: 64
      embedding_dim: 32
      restarts: 10                # of k-means, which reads out the clusters
    search:
      mass_start: {uniform: [0.05, 0.5]}      # the share that is transported, at first
      mass_end: {uniform: [0.6, 1]}           # and in the end
      kl_weight: {log: [0.03, 3]}             # the higher, the more equal the clusters
      positive_weight: {uniform: [0.5, 0.95]}
      temperature: {log: [0.1, 1]}
      class_temperature: {uniform: [0.5, 1]}
      learning_rate: {log: [1e-4, 3e-3]}

objective: auto                   # label-free
budget: {trials: 12}
pruning: {grace: 0.25, keep: 0.5} # within each of the last two stages
ensemble: {members: 8}
