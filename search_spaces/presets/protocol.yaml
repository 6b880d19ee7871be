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
      batch_size: 128
      readout: best               # the best of several clusterings; `kmeans` is the paper's
      restarts: 3
      eval_every: 1000            # so it is scored only at the pruning rungs and each stage's end
    search:
      rebalance: {choice: [true, false]}      # whether the last stage uses the partial transport
      mass_start: {uniform: [0.05, 0.5], when: {rebalance: true}}   # the share that is moved first
      mass_end: {uniform: [0.6, 1], when: {rebalance: true}}        # and in the end
      kl_weight: {log: [0.03, 3], when: {rebalance: true}}          # higher is more equal
      positive_weight: {uniform: [0.5, 0.95], when: {rebalance: true}}
      temperature: {log: [0.12, 0.6]}
      class_temperature: {uniform: [0.5, 1]}
      learning_rate: {log: [1.5e-4, 1.2e-3]}
    first: [{}]                   # the defaults are tried before any draw

objective: auto                   # validity, which needs no labels and does not favour equal sizes
budget: {trials: 12}
pruning: {grace: 0.25, keep: 0.5} # within each of the last two stages
ensemble: {members: 8}
