# ACT learns features without labels: consweep run act --data PATH [--labels L | --clusters K]
# If the data has labels, they rank the trials, by kNN accuracy on a fifth that is held out.
# To keep them out of it, set `objective: validity`.

data:
  path: sklearn:digits
  clusters: 10                    # to find in the features
  # validation: 0.2               # a fraction, or a path
  # transfer: other_data/         # probe the winner's encoder on a second labelled data set

methods:
  act:
    settings:                     # the batch and its whitened slices follow embedding_dim
      variant: published          # or pair_lag, latest, paper
      hidden_dim: 256             # the paper, with ResNet-18 and 1000 epochs, has 1024
    search:
      lambda: {log: [5e-5, 1]}
      embedding_dim: {choice: [16, 32, 64]}
      views: {choice: [2, 4]}
      g_source: {choice: [same, prev_step]}
      strength: {uniform: [0.5, 1.5]}       # of the augmentation, whichever suits the data
    first:                        # tried before any draw: the defaults of `published`
      - {lambda: 5e-3, embedding_dim: 64, views: 2, g_source: same, strength: 1}

objective: auto
budget: {trials: 12}
pruning: {grace: 0.25, keep: 0.5}
ensemble: {members: 8}
