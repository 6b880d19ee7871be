# ConCURL for your own data: consweep run concurl --data PATH --clusters K
# The encoder, the augmentation, the batch size and the number of epochs suit the data by default.
# For embeddings and frozen features, the `prototypes` preset is much quicker.

data:
  path: sklearn:digits            # a folder, a table or an array; a list of them is several views
  clusters: 10
  # labels: label                 # a column, a file or `folders`; labels only add scores
  # test: held_out/               # scored once, after the winner is chosen

methods:
  concurl:
    settings:                     # the same in every trial
      encoder: auto               # or mlp, small_cnn, resnet18/34/50, or a pretrained model
      hidden_dim: 128             # the paper, with ResNet-34 and 500 epochs, has 2048
      embedding_dim: 64           # the paper has 256
    search:                       # chosen by Optuna: choice, int, uniform or log
      transform: {choice: [projection, diagonal]}
      num_transforms: {int: [10, 100]}                                     # M
      projection_dim: {choice: [8, 16, 32], when: {transform: projection}}
      transport: {choice: [sinkhorn, partial]}                             # equal sizes, or any
      w_cluster: {log: [0.25, 4]}                                          # BYOL's weight is 1
      w_consensus: {log: [0.25, 4]}
      learning_rate: {log: [1e-3, 1e-2]}
    first:                        # tried before any draw; a setting left out has its default
      - {projection_dim: 32, learning_rate: 3e-3}

objective: auto                   # validity, or agreement for photos trained from scratch
budget: {trials: 24}              # also: minutes, gpu_hours
pruning: {grace: 0.25, keep: 0.5} # from a quarter of the epochs on, the better half goes on
ensemble: {members: 8}
repeats: 0                        # retrain the winner this often with fresh seeds
resources: {workers: 1}           # also: gpus (per worker), concurrent (trials at a time)
