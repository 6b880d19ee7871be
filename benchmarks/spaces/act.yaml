# ACT with nothing known about good settings. See concurl.yaml.

data: {path: given in Python}

methods:
  act:
    settings: {epochs: 16, encoder_width: 64, hidden_dim: 64, readout: kmeans, restarts: 1}
    search:
      lambda: {log: [5e-5, 1]}
      embedding_dim: {choice: [8, 16, 32]}
      g_source: {choice: [same, prev_step]}
      learning_rate: {log: [1e-4, 1e-1]}
      feature_dropout: {uniform: [0, 0.7]}
      neighbours: {int: [2, 30]}

objective: validity
