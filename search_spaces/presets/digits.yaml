# The demo: ConCURL on scikit-learn's 1,797 handwritten digits, in minutes on two cores.
# The digits come with labels. They add scores such as ACC, and never steer the search.

data:
  path: sklearn:digits
  clusters: 10

methods:
  concurl:
    settings:                     # the same in every trial
      encoder: small_cnn
      hidden_dim: 128
      embedding_dim: 64
      readout: scores             # the prototypes: enough for clusters of equal size
      learning_rate: 5e-3
    search:                       # chosen by Optuna: choice, int, uniform or log
      transform: {choice: [projection, diagonal]}
      num_transforms: {int: [10, 100]}                                     # M
      projection_dim: {choice: [8, 16, 32], when: {transform: projection}}
      w_cluster: {log: [0.25, 4]}                                          # BYOL's weight is 1
      w_consensus: {log: [0.25, 4]}
    first:                        # tried before any draw; a setting left out has its default
      - {projection_dim: 32}

objective: modularity             # how well the clusters keep nearest neighbours together
budget: {trials: 32}              # also: minutes, gpu_hours
pruning: {grace: 0.25, keep: 0.5} # from a quarter of the epochs on, the better half goes on
ensemble: {members: 8}
