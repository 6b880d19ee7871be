# PROTOCOL's paper: Hdigit's two views at several imbalance ratios.
# Full size: it needs GPUs, and we have not reproduced it.
# Give the data's place with --data. We could not obtain the paper's ACC tables; the comments give
# the recovered ratio from the authors' replies to reviewers.

data:
  path: Hdigit.mat
  clusters: 10

methods:
  protocol:
    settings:
      {reconstruct_epochs: 200, align_epochs: 100, rebalance_epochs: 100, readout: kmeans, rebalance: true}

grid:
  imbalance_ratio:
    - 0.9
    - 0.5
    - 0.1                         # 0.14
    - 0.05                        # 0.12

objective: modularity             # with one trial, the answer is then its own, unrefined
budget: {trials: 1}
