# ConCURL with nothing known about good settings. The networks are small and the trials short,
# so that hundreds of them take minutes.

data: {path: given in Python}

methods:
  concurl:
    settings:
      {epochs: 16, encoder_width: 64, hidden_dim: 64, embedding_dim: 32, readout: scores, restarts: 1}
    search:
      transform: {choice: [projection, diagonal]}
      num_transforms: {int: [10, 100]}
      projection_dim: {choice: [8, 16, 32], when: {transform: projection}}
      w_cluster: {log: [0.1, 10]}
      w_consensus: {log: [0.1, 10]}
      learning_rate: {log: [1e-4, 1e-1]}
      temperature: {log: [0.03, 1]}
      epsilon: {log: [0.01, 0.3]}
      feature_dropout: {uniform: [0, 0.7]}
      neighbours: {int: [2, 30]}

objective: validity
